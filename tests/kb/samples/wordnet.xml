<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE LexicalResource SYSTEM "WN-LMF-1.1.dtd">
<LexicalResource xmlns:dc="https://globalwordnet.github.io/schemas/dc/">
  <Lexicon id="t" language="en">
    <LexicalEntry id="t-brook-n">
      <Lemma writtenForm="brook" partOfSpeech="n"/>
      <Sense id="t-brook__1.17.00.." synset="t-2-n"><Count>2</Count></Sense>
    </LexicalEntry>
    <LexicalEntry id="t-stream-n">
      <Lemma writtenForm="stream" partOfSpeech="n"/>
      <Sense id="t-stream-1" synset="t-2-n" dc:identifier="stream%1:17:00::">
        <Count>5</Count><SenseRelation relType="derivation" target="t-water-1"/>
      </Sense>
    </LexicalEntry>
    <LexicalEntry id="t-water-n">
      <Lemma writtenForm="water" partOfSpeech="n"/>
      <Sense id="t-water-1" synset="t-1-n"/>
    </LexicalEntry>
    <Synset id="t-1-n" partOfSpeech="n"><SynsetRelation relType="hyponym" target="t-2-n"/></Synset>
    <Synset id="t-2-n" partOfSpeech="n" members="t-stream-1 t-brook-n" lexfile="noun.object">
      <Definition>a small river</Definition>
      <Example>"they waded the stream"</Example>
    </Synset>
  </Lexicon>
</LexicalResource>
