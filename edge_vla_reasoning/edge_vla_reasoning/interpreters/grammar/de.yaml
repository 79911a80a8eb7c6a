# German. See en.yaml. An umlaut may be typed as "u" or "ue".
format: 1
endings: ["", e, er, es, en, em]
verb_may_end_clause: true
COURTESY: bitte, danke, vielen dank, mal, vorsichtig, für mich, dankeschön, danke schön, langsam,
  schnell, kurz, einfach, sofort, sanft, eben, guten morgen, guten tag, bitteschön
OPENER: hallo, hey, roboter, jetzt, nun, zuerst, kannst du, könntest du, können sie, könnten sie,
  würdest du, ok, okay, also, so, gut, hi, zunächst, erst, zum schluss, würden sie, magst du, du sollst, du musst, du kannst, versuche, versuch, vergiss nicht
MOVE: bewege, beweg, bewegen, bewegen sie, lege, leg, legen, legen sie, stelle, stell, stellen,
  stellen sie, setze, setz, setzen, setzen sie, bringe, bring, bringen, bringen sie, platziere,
  platzieren, platzieren sie, verschiebe, verschieben, tu, tue, packe, pack, stecke, steck, staple,
  legst, stellst, bewegst, setzt, bringst, tust, packst, tun, packen, stecken, stapeln, stapel,
  platzier, platzierst, plaziere, verschieb, ablegen, abstellen, befördere, transportiere, trag,
  trage, räum, räume
PICK: nimm, nehme, nehmen, nehmen sie, greife, greif, greifen, hebe, heb, heben sie, aufheben,
  hochheben, anheben, hole, hol, nimmst, aufhebst, aufnehmen, schnapp dir, schnapp, ergreife,
  halte hoch, heben
POINT: zeige, zeig, zeigen, zeige auf, zeig auf, zeigen sie auf, zeige mir, zeig mir, deute auf,
  zeigst, zeigen sie mir, deute, weise auf
FIND: finde, suche
UNSUPPORTED: wirf, schiebe, drücke, öffne, schließe, drehe, gieße, schneide, putze, sortiere, gib,
  werfe, werfen, schmeiß, schieb, dreh, roll, rolle, kipp, male, klebe, tanz, tanze, sing, zähle,
  tausche, vertausche, schüttle, mach
NEVER: nie, niemals, nichts, kein~, keinesfalls, vermeide, verboten, weder, weg von, finger weg,
  hände weg, weg vom, hör auf, untersagt, unterlasse, keineswegs, in ruhe, bleibt, bleiben,
  vergiss es, nur spaß, nix, abbrechen, vermeiden
HALT: stopp, stop, halt, warte, lass, lasse, nein, lassen sie
NOT: nicht, aber nicht, und nicht, statt, anstatt, außer, ausser, anstelle von
WITHOUT: ohne
CONDITION: wenn, falls, sobald, während, bevor, nachdem, oder
EVERY: alle, alles, allen, jede, jeden, jedes, beide
STRAY: sondern, aber, ist, sind, hier, dort, dorthin, ich, du, wir, er, habe, hat, hast, wurde, war,
  wäre, warum, wie, wer, was, wo, soll, muss, dass
GOES: gehört, kommt, gehören, kommen
PROVISO: morgen, gestern, später, nachher, vorhin, heute, minuten, sekunden, angenommen,
  stell dir vor, theoretisch, verkehrt herum, sagte, schon, bereits
REPORT: liegt, steht, lag, fiel, gelegt, gestellt, bewegt, gefallen
CORRECTION: korrektur, ich meine, ich meinte, oder besser
ANSWER: nimm
PLURAL: bälle, kugeln, klötze, blöcke, dosen, dinge, objekte
ANY: irgendein~, beliebig~
SIDE_NOUN: seite, ecke
THEN: dann, und dann, danach, und danach, anschließend
AND: und
DET: der, die, das, den, dem, des, ein~, dies~, mein~
IT: ihn, sie, es
WITH: mit
OF: von, vom, für
PARTICLE: auf, hoch, an, ab, hin, direkt, oben
LINK:
  to: zu, zum, zur, nach
  "on": auf, aufs, oben auf
  above: über
  in: in, ins, im
  near: neben, bei, beim, nahe, nahe an, nah an, nahe bei, in die nähe, in die nähe von,
    in der nähe, in der nähe von, in die nähe vom, in der nähe vom, nahe am, nah am
  left_of: links neben, links von, links vom
  right_of: rechts neben, rechts von, rechts vom
  below: unter
  other: hinter, vor
  between: zwischen
  from: aus
  nearest: am nächsten zu, am nächsten zum, am nächsten zur, am nächsten an, am nächsten am,
    am nächsten bei, am nächsten beim
  farthest: am weitesten von, am weitesten vom, am weitesten weg von, am weitesten weg vom
SIDE:
  left: link~, links, ganz links, am weitesten links
  right: recht~, rechts, ganz rechts, am weitesten rechts
  top: ober~, oberst~, ganz oben
  bottom: untere, unteren, unterst~, unten, ganz unten
  middle: mittler~, mitte
EXTREME:
  least: kleinst~, klein~, kleiner~, niedrigst~
  most: größt~, groß~, größer~, höchst~
ORDINAL: {1: erst~, 2: zweit~, 3: dritt~}
PROPERTY: {even: gerad~, odd: ungerad~}
COMPARE: {">": "größer als, mehr als, >", "<": "kleiner als, weniger als, <", "=": "gleich, ="}
COLOUR: {red: rot~, orange: "orange, orangen, orangefarben~", yellow: gelb~, green: "grün~",
  blue: blau~, purple: "lila, violett~", pink: "rosa, pink~", brown: braun~, black: schwarz~,
  white: weiß~, grey: grau~}
FORM: {cube: "würfel, würfels", block: "block, blöcke, klotz, klötze, quader, baustein",
  box: "box, schachtel, kiste, karton, kasten", ball: "ball, balls, bälle, kugel, kugeln",
  cylinder: "zylinder, zylinders", can: "dose, dosen",
  container: "behälter, behälters, korb, eimer, mülleimer, papierkorb, tonne, ablage"}
CARD: karte, bild, foto, zeichnung, kärtchen, symbol
WRITTEN: wort, name, namen, aufschrift
NUMERAL: zahl, ziffer, nummer
TABLE: tisch
LETTER: buchstabe, buchstaben
THING: ding, objekt, gegenstand, etwas, dinge, objekte, alles, andere, anderen
PERSON: person, mann, frau, dame, herr, herrn, junge, jungen, mädchen
NUMBER: {0: "null", 1: eins, 2: zwei, 3: drei, 4: vier, 5: "fünf", 6: sechs, 7: sieben,
  8: acht, 9: neun, 10: zehn, 11: elf, 12: zwölf, 13: dreizehn, 14: vierzehn, 15: fünfzehn,
  16: sechzehn, 17: siebzehn, 18: achtzehn, 19: neunzehn, 20: zwanzig, 30: dreißig, 40: vierzig,
  50: fünfzig, 100: hundert}
PLUS: plus, +
MINUS: minus, weniger, -
TIMES: mal, multipliziert mit, x, *, ×
DIVIDE: geteilt durch, durch, /, ÷
POWER: hoch, ^
RAISED: {2: "zum quadrat, ²", 3: ³}
FUNCTION: {root: "wurzel aus, wurzel von, quadratwurzel aus, quadratwurzel von, √",
  half: hälfte von, double: "doppelte von, doppelten von"}
COMBINE: {sum: "summe von, summe aus", product: "produkt von, produkt aus",
  difference: "differenz von, differenz zwischen, differenz aus", quotient: quotient von}
RESULT: ergebnis von, ergebnis aus, antwort auf, antwort von, lösung von
OPEN: (
CLOSE: )
