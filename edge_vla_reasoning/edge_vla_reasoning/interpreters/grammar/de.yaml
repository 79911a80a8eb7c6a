# German. See en.yaml. An umlaut may be typed as "u" or "ue".
format: 2
endings: e|er|es|en|em|
verb_may_end_clause: true
patterns:
  verb: e|en|en sie|st|t|
respellings: {zum: zu dem, zur: zu der, im: in dem, ins: in das, vom: von dem, beim: bei dem, aufs: auf das,
  ans: an das, hut: hat, boot: boat, rock: skirt, hose: trousers, brief: envelope, teller: plate,
  gift: poison, tier: animal, kind: child, rad: wheel, handy: phone, bank: bench}

COURTESY: bitte, bitteschön, danke [schön], dankeschön, vielen dank, mal, vorsichtig, für mich, langsam,
  schnell, kurz, einfach, sofort, sanft, eben, doch, guten (morgen|tag), wenn möglich, nacheinander, einzeln,
  wenn es (dir|ihnen) nichts ausmacht, wenn (du zeit hast|sie zeit haben|du kannst|sie können)
HESITATION: äh, ähm
VIEW: {robot: "aus deiner (sicht|perspektive), von dir aus [gesehen]", picture: "aus meiner (sicht|perspektive), von mir aus gesehen"}
OPENER:
  "": hallo, hey, hi, roboter, zuerst, zunächst, erst, zu dem schluss, ok, okay, also, so, gut, magst du,
    (kannst|könntest|würdest) du, (können|könnten|würden) sie, du (sollst|musst|kannst), versuche, versuch,
    vergiss nicht, (sei|seien sie|wärst du|wären sie) so (nett|gut|lieb|freundlich), ich (möchte|will|hätte gern),
    dass (du|sie)
  and: jetzt, nun, auch, außerdem
TRAILER: {"": "jetzt, nun, wieder", first: zuerst}
REASON: weil, denn, damit ich
ANSWER: nimm
HEDGE:
  only: nur
  "": direkt, genau, gleich, etwa, ungefähr, dann, danach, anschließend, wieder, bloß

VERB:
  put: (leg|stell|setz|pack|steck|platzier|ableg|abstell|hinleg)<verb>, tu, tue, tun, tust, plaziere,
    zu (legen|stellen|setzen)
  move: (beweg|bring|verschieb|transportier|trag|versetz|rück)<verb>, befördere, zu (bewegen|bringen)
  push: schieb<verb>, zu schieben
  leave: lass, lasse
  add: füg<verb>
  fill: (füll|bestück)<verb>
  gather: (gruppier)<verb>, sammle, sammeln
  pick: (greif|heb|aufheb|hochheb|anheb|hol|ergreif)<verb>, aufnehmen, schnapp [dir], halte
  take: nimm, nimmst, nehm<verb>
  choose: wähl<verb>
  point: zeig<verb> [mir], deut<verb>, weise
  find: finde, such<verb>
  remove: entfern<verb>, entnimm, herausnehmen, rausnehmen
  stack: staple, stapel, stapeln [sie], stapele, stapelst, aufstapeln, (bau|baue|bauen sie|mach|mache) einen (turm|stapel)
  unstack: entstaple, abbauen, zerleg<verb>
  row: reih<verb>, aufreihen, (bilde|mach|mache) eine reihe
  sort: (sortier|ordn)<verb>
  separate: trenn<verb>
  swap: (tausch|vertausch)<verb>
  replace: ersetz<verb>
  empty: (leer|entleer|ausleer)(e|en|en sie)
  clear: (räum|aufräum|abräum|wegräum)<verb>
  turn: (dreh|rotier)<verb>
  to bin: entsorg<verb>
PARTICIPLE: {put: "gelegt, gestellt, gesetzt", move: "bewegt, gebracht, verschoben"}
ALSO_NOUN: reihe, leere, leeren, stelle, stapel, trage
PARTICLE: {up: "auf, hoch, an", down: "ab, hin, hinein, rein, hinzu, ein", out: "heraus, raus, aus", "off": "herunter, runter",
  away: weg, aside: "beiseite, zu der seite", back: zurück, over: "rüber, hinüber", apart: auseinander, around: "um, herum"}
UNSUPPORTED: wirf, drücke, öffne, schließe, gieße, schneide, putze, gib, werfe, werfen, schmeiß,
  roll, rolle, kipp, male, klebe, tanz, tanze, sing, zähle, schüttle, mach
WISH: ich (brauche|hätte gerne)
GOES: gehört, gehören, kommt, kommen, soll, sollen, sollte, muss, müssen
HELPER: werden, liegen, stehen, kommen, haben, könntest, würdest, könnten, würden
NEEDS: {top up: "braucht, brauchen, benötigt, benötigen", "": bekommt}
COPULA: ist, sind, liegt, liegen, steht, stehen
STOOD: war, stand, lag
EXISTS: {"": "es gibt, siehst du, sehen sie, da (ist|sind|liegt|liegen)"}

NEVER:
  nothing: nichts
  "": nie, niemals, kein~, keinesfalls, vermeide, vermeiden, verboten, hör auf, untersagt, unterlasse,
    keineswegs, in ruhe, bleibt, bleiben, vergiss es, nur spaß, nix, abbrechen, darf, dürfen, niet, geen, nooit,
    ikke, inte
MUST_NOT: (darf|dürfen|soll|sollen) nicht
TOUCH: {touch: "(berühr|anfass|fass)<verb>, zu berühren, anzufassen"}
SHUN: (finger|hände) weg von
KEEP: lass, lasse, lassen sie, halte
UNMOVED: {touch: "in ruhe, unberührt", move: "liegen, stehen, wo (er|sie|es) ist"}
STAYS: bleibt [liegen|stehen], bleiben [liegen|stehen]
HALT: stopp, stop, halt, warte, nein, lass (es|das) [sein|bleiben]
NOT: nicht
NOR: weder, und nicht
EXCEPT: {"": "außer, bis auf, ausgenommen", not: aber nicht, instead: "statt, anstatt, anstelle von"}
WITHOUT: ohne
CONDITION: {"": "wenn, falls, sobald, während, bevor, nachdem", or: oder}
PROVISO: morgen, gestern, später, nachher, vorhin, heute, minuten, sekunden, angenommen, stell dir vor,
  theoretisch, verkehrt herum, sagte, schon, bereits
STRAY: hier, ich, du, wir, er, habe, hast, wurde, wäre, warum, wie, wer, was, dass, fiel, gefallen

AND: und, sowie
BUT: aber, sondern
THEN: dann, und dann, danach, und danach, [und] anschließend
SEQUENCE: {before: bevor (du|sie), first: aber (zuerst|vorher)}
CORRECTION: korrektur, ich (meine|meinte), oder besser, ach (nein|nee), nicht (den|die|das|diesen) da
NO: {"": "nein, nee", wait: "warte, moment", sorry: "sorry, entschuldigung, lieber, besser"}
TOO: auch, dazu, ebenfalls
INSTEAD: stattdessen
SAME: (mach|mache) (das gleiche|dasselbe) (mit|für), (das gleiche|dasselbe) (mit|für)
AGAIN: nochmal, noch einmal, wiederhole [das], das gleiche nochmal

DET: {"": "der, die, das, den, dem, des", a: ein~, another: "noch ein~, ein~ weiter~", this: dies~,
  picture: mein~, robot: dein~, its: "sein~, ihr~"}
EVERY: {"": "alle, alles, allen, sämtliche, alles andere", each: "jede, jeden, jedes, jedem, jeder", both: "beide, [die|den] beiden"}
ANY: irgendein~, beliebig~
FEW: einige, ein paar, mehrere
SHARE: {1/2: die hälfte}
MORE: weitere, mehr
IT: {"": "ihn, sie, es, ihm, ihr", them: "davon, ihnen"}
THERE: {to: "dorthin, dahin, dort", "on": "darauf, drauf, obendrauf", in: "darin, dort hinein", near: daneben, behind: dahinter, in_front_of: davor}
VIEWER: {picture: "mir, mich", robot: "dir, dich"}
WHAT: {place: wo}
RELATIVE: der, die, das, welch~
WITH: mit
PAIR: {"": "mit, gegen, durch, von", by: um}
OF: von, der, des
FOR: für
SIDE_OF: von, neben, der, des
WRITTEN: {"": "mit der (aufschrift|beschriftung), beschriftet mit", noun: "wort, name, namen, aufschrift"}
SAME_COLOUR: (mit der|in der|der) (gleichen|selben|passenden) farbe, (mit|in) derselben farbe, gleicher farbe
AS: wie
LINK:
  to: zu, nach, ->
  at: an, am
  towards: in richtung
  "on": auf, oben auf
  above: über
  in: in
  near: neben, bei, nahe [an|bei|am], nah (an|am), in (die|der) nähe [von]
  closer: näher (an|zu)
  in_front_of: vor
  behind: hinter
  place_of: an die stelle [von]
  under: unter
  between: zwischen
  apart_from: weg von, fern von, weit weg von
  from: aus, von
MOTION: zu, ->
EXIT: aus
NEAREST: {nearest: "am nächsten, nächst~", farthest: "am weitesten [weg|entfernt], entferntest~"}
UTMOST: ganz
DIRECTION: {front: "nach (vorn|vorne|unten), vorwärts", back: "nach (hinten|oben), rückwärts"}
SLIGHT: ein (bisschen|wenig|stück), etwas, leicht
UNIT: {0.001: "mm, millimeter", 0.01: "cm, zentimeter", 1: meter, 0.0254: zoll}
ANGLE: {1: "grad, °"}
TURN: {90: eine vierteldrehung, 180: eine halbe drehung}
SPIN: {-1: in dem uhrzeigersinn, 1: gegen den uhrzeigersinn}
MANNER:
  colour: nach [der|ihrer] (farbe|farben), farblich
  kind: nach (art|sorte|sorten|typ)
  shape: nach [der|ihrer] (form|formen)
  size: nach [der|ihrer] größe, der größe nach, von groß nach klein
  inverted: von klein nach groß
  upwards: von unten nach oben, in dieser reihenfolge
  groups: in gruppen
  tower: aufeinander, übereinander, zu einem (turm|stapel)
  row: in (eine|einer) (reihe|linie), nebeneinander
  together: zusammen, miteinander

SIDE: {left: "link~, links", right: "recht~, rechts", top: "ober~, oberst~, oben", bottom: "untere~, unteren, untere, unterst~, unten",
  front: "vorder~, vorderst~, vorn, vorne", back: "hintere, hinteren, hinterer, hinterst~, hinten", middle: "mittler~, mitte"}
SIDE_NOUN: {side: "seite, hälfte", edge: "rand, kante", corner: ecke, row: reihe}
EXTREME:
  least: kleinst~, klein~, kleiner~, niedrigst~
  most: größt~, groß~, größer~, höchst~
ORDINAL: {1: erst~, 2: zweit~, 3: dritt~, 4: viert~, -1: letzt~}
STATE: {empty: "leer~, frei~", occupied: "voll~, belegt~", upright: stehend~, lying: liegend~}
MATCHING: {"": "passend~, gleichfarbig~"}
REST: ander~, übrig~, restlich~, rest, alles andere
COLOUR: {red: rot~, orange: "orange, orangen, orangefarben~", yellow: gelb~, green: "grün~",
  blue: blau~, purple: "lila, violett~", pink: "rosa, pink~", brown: braun~, black: schwarz~,
  white: weiß~, grey: grau~}
FORM: {cube: "würfel, würfels, würfeln", block: "block, blöcke, blöcken, klotz, klötze, klötzen, quader, baustein",
  box: "box, schachtel, schachteln, kiste, kisten, karton, kasten", ball: "ball, balls, bälle, bällen, kugel, kugeln",
  cylinder: "zylinder, zylinders, zylindern", can: "dose, dosen",
  container: "behälter, behälters, behältern, korb, körbe, eimer, mülleimer, papierkorb, tonne, ablage"}
CARD: karte, bild, foto, zeichnung, kärtchen, symbol
TABLE: tisch, tisches, tischs, schreibtisch, werkbank, arbeitsfläche, arbeitsplatte, tischplatte
SUPPORT: {flat: "tablett, brett, plate", vessel: "kiste, kisten, box, schachtel, tasse, schüssel, topf, kit"}
STACK: turm, stapel
MAT: matte, unterlage
THING: {"": "ding, dinge, objekt, objekte, gegenstand, gegenstände, sachen, alles, rest, alles andere", raised: "teil, teile",
  any: etwas}
PLURAL_AFTER: {die: "würfel, zylinder, behälter, quader, eimer"}
PLURAL: bälle, bällen, kugeln, klötze, klötzen, blöcke, blöcken, würfeln, zylindern, dosen, dinge, objekte,
  gegenstände, sachen, teile, kisten, schachteln, körbe, behältern, rest
PROPERTY: {even: gerad~, odd: ungerad~}
COMPARE: {">": "größer als, mehr als, >", "<": "kleiner als, weniger als, <", "=": "gleich, ="}
NUMERAL: zahl, ziffer, nummer
LETTER: buchstabe, buchstaben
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
RAISED: {square: "zum quadrat, ²", cube: ³}
FUNCTION: {root: "wurzel aus, wurzel von, quadratwurzel aus, quadratwurzel von, √",
  half: hälfte von, double: "doppelte von, doppelten von"}
COMBINE: {sum: "summe von, summe aus", product: "produkt von, produkt aus",
  difference: "differenz von, differenz zwischen, differenz aus", quotient: quotient von}
RESULT: ergebnis von, ergebnis aus, antwort auf, antwort von, lösung von
