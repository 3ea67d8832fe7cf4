<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="en">
  <siteinfo>
    <case>first-letter</case>
    <namespaces><namespace key="0" /><namespace key="1">Talk</namespace><namespace key="14">Kategorie</namespace></namespaces>
  </siteinfo>
  <page>
    <title>Crane (bird)</title><ns>0</ns>
    <revision><text>An older text about [[Lake]].</text></revision>
    <revision><text>{{Infobox|home=[[Lake]]}}[[File:c.jpg|thumb|On a [[lake]]]]
'''Cranes''' are tall birds&lt;ref&gt;See [[Lake]].&lt;/ref&gt; that wade in [[bog]]s &amp;amp; [[Lake#Shores|''still'' water]].

== Name ==
* They gave their name to [[Crane (machine)|a machine]]; see [[wikt:crane|the word]].
[[Kategorie:Wading_birds|Crane]][[Category:birds]][[de:Kraniche]]</text></revision>
  </page>
  <page><title>Crane (machine)</title><ns>0</ns><revision><text>A tall machine that lifts loads in a [[harbour]].</text></revision></page>
  <page><title>Marsh</title><ns>0</ns><revision><text>Low, wet land where the [[Crane (bird)|crane]] breeds.</text></revision></page>
  <page><title>Dock</title><ns>0</ns><revision><text>Where a [[Crane (machine)|crane]] unloads a [[ship]].</text></revision></page>
  <page><title>Bog</title><ns>0</ns><redirect title="Marsh" /><revision><text>#REDIRECT [[Marsh]]</text></revision></page>
  <page><title>Talk:Marsh</title><ns>1</ns><revision><text>Is a [[fen]] one?</text></revision></page>
</mediawiki>
