"""Language tags for the three-letter codes of UMLS and MeSH, and for OMOP's English names."""

_LANGUAGES = """
ara Arabic ar; baq Basque eu; chi Chinese zh; cze Czech cs; dan Danish da; dut Dutch nl;
eng English en; est Estonian et; fin Finnish fi; fre French fr; ger German de; gre Greek el;
heb Hebrew he; hun Hungarian hu; ice Icelandic is; ita Italian it; jpn Japanese ja; kor Korean ko;
lav Latvian lv; lit Lithuanian lt; nor Norwegian no; pol Polish pl; por Portuguese pt;
rus Russian ru; scr Croatian hr; spa Spanish es; swe Swedish sv; tur Turkish tr; ukr Ukrainian uk
"""
_ROWS = [entry.split() for entry in _LANGUAGES.split(";")]
BY_CODE = {code: tag for code, _, tag in _ROWS}
BY_NAME = {name: tag for _, name, tag in _ROWS}
