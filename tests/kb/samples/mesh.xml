<?xml version="1.0"?>
<!DOCTYPE DescriptorRecordSet SYSTEM "descriptors.dtd">
<DescriptorRecordSet LanguageCode="eng">
<DescriptorRecord>
  <DescriptorUI>D01</DescriptorUI><DescriptorName><String>Pain</String></DescriptorName>
  <TreeNumberList><TreeNumber>C01</TreeNumber></TreeNumberList>
</DescriptorRecord>
<DescriptorRecord>
  <DescriptorUI>D02</DescriptorUI><DescriptorName><String>Head Pain</String></DescriptorName>
  <TreeNumberList><TreeNumber>C01.100.200</TreeNumber></TreeNumberList>
  <ConceptList>
    <Concept PreferredConceptYN="Y">
      <ConceptUI>M1</ConceptUI>
      <ScopeNote>Pain above the neck.
      </ScopeNote>
      <ConceptRelationList>
        <ConceptRelation RelationName="NRW"><Concept1UI>M1</Concept1UI><Concept2UI>M2</Concept2UI></ConceptRelation>
      </ConceptRelationList>
      <TermList>
        <Term IsPermutedTermYN="N"><String>Cephalalgia</String></Term>
        <Term IsPermutedTermYN="Y"><String>Pain, Head</String></Term>
      </TermList>
    </Concept>
    <Concept PreferredConceptYN="N">
      <ConceptUI>M2</ConceptUI>
      <TermList><Term IsPermutedTermYN="N"><String>Temple Pain</String></Term></TermList>
    </Concept>
  </ConceptList>
</DescriptorRecord>
</DescriptorRecordSet>
