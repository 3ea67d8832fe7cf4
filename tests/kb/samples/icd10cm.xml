<?xml version="1.0" encoding="utf-8"?>
<ICD10CM.tabular>
<chapter>
  <name>19</name><desc>Injuries (S00-T88)</desc>
  <section id="S00-S09">
    <desc>Head injuries (S00-S09)</desc>
    <diag>
      <name>S00</name><desc>Slight head injury</desc>
      <sevenChrDef><extension char="A">first visit</extension><extension char="D">later visit</extension></sevenChrDef>
      <diag>
        <name>S00.1</name><desc>Bruise of brow</desc>
        <inclusionTerm><note>Black eye</note></inclusionTerm>
        <excludes2><note>bruise of eyeball (S05.1)</note></excludes2>
      </diag>
      <diag>
        <name>S00.2</name><desc>Graze of chin</desc>
        <diag placeholder="true">
          <name>S00.2X</name><desc>Graze of chin</desc>
          <diag><name>S00.2X1</name><desc>Graze of chin, right side</desc></diag>
        </diag>
      </diag>
    </diag>
  </section>
</chapter>
</ICD10CM.tabular>
