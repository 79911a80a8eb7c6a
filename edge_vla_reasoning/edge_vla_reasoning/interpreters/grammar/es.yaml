# Spanish. See en.yaml. Accents are ignored when words are looked up.
format: 2
endings: o|a|os|as
adjectives_follow: true
patterns:
  ar: a|e|ar|as|es|ad|en
  hue: color|colores
only_accent_shows_past: coloqué llevé dejé tomé agarré levanté señalé moví giré apilé ordené quité
clitics: {los: ellos, las: ellos, lo: ello, la: ello}
respellings: {al: a el, del: de el, pan: bread, pie: foot, carpeta: folder, globo: balloon,
  mono: monkey, vaso: glass}

COURTESY: de color, por favor, porfa, porfavor, por fa, [muchas] gracias, con cuidado, cuidadosamente, despacio,
  lentamente, suavemente, ahora mismo, rápido, buenos días, buenas tardes, si (puedes|es posible),
  si no (te|le) (importa|molesta), si no es [mucha] molestia, cuando (puedas|pueda|tengas un momento),
  un~ (a|por) un~, de un~ en un~
HESITATION: eh, em
VIEW: {robot: desde tu (punto de vista|perspectiva|lado), picture: desde mi (punto de vista|perspectiva|lado)}
OPENER:
  "": hola, oye, robot, primero, finalmente, por último, vale, bueno, venga, a ver, por qué no, me, nos,
    (puedes|puede|podrías|podría|pudieras|quieres|debes), (quiero|necesito|quisiera|me gustaría|te pido) que,
    hay que, tienes que, (haz|hazme|harías|haces|podrías hacerme) el favor de, favor de, no olvides,
    serías tan amable de, sería posible, intenta, vamos a, (te|le) (importa|importaría)
  and: ahora, también, además
TRAILER: {"": "ahora, otra vez, de nuevo", first: primero}
REASON: porque, ya que
ANSWER: usa, quiero, me refiero a, coge, toma
HEDGE:
  only: solo, solamente, únicamente
  "": justo, directamente, exactamente, muy, unos
POSTURE: situad~, colocad~, ubicad~

VERB:
  put: pon, ponga, pongas, poner, pones, pone, poné, ponme, pusieras, coloc<ar>, coloque, coloques, colocaras,
    mete, meta, meter, metes, metas, sitúa, situar, deposit<ar>, ubica, ubicar, guard<ar>, echa, introduce,
    empaca, empaqueta
  move: mueve, mueva, muevas, mover, mueves, movieras, llev<ar>, llevaras, traslad<ar>, desplaza, desplazar,
    trae, pasa, corre
  push: empuj<ar>, desliza, deslizar, deslice, deslices
  drop: suelta, soltar
  leave: dej<ar>, mantén
  add: añade, añadir, agrega, agregar
  fill: llena, llenar, carga
  gather: junta, juntar, agrupa, agrupar, reúne
  pick: coge, coja, coger, coges, cojas, agarr<ar>, levant<ar>, sujeta, alza, sostén, tom<ar>
  choose: elige, escoge, selecciona
  point: señal<ar>, apunta, apuntar, indica, muestra, muéstrame, enséñame, indícame, señálame, mostrarme
  find: busca, encuentra
  remove: saca, sacar, saque, saques, quit<ar>, retir<ar>
  stack: apil<ar>, amontona, (haz|hacer|construye|construir|forma|monta) una (torre|pila)
  unstack: desapila, desapilar, desmonta, desmontar, deshaz
  row: aline<ar>, (haz|hacer|forma) una (fila|línea)
  sort: clasifica, clasificar, clasifique, orden<ar>, organiza, organizar
  separate: separ<ar>
  swap: intercambi<ar>, cambia de (sitio|lugar), permuta
  replace: reemplaza, sustituye, cambia
  cover: tapa, cubre
  uncover: destapa
  empty: vacía, vaciar
  clear: despej<ar>
  tidy: limpi<ar>
  take: recoge, recoger, recoja, recojas
  turn: gir<ar>, rot<ar>
  to bin: desecha, descarta
ALSO_NOUN: tapa, muestra, carga, junta, meta, vacía, limpia, rota, roto, gira, pasa
PARTICLE: {aside: "aparte, a un lado"}
UNSUPPORTED: tira, lanza, abre, cierra, vierte, corta, rompe, dame, arroja, avienta, pinta, pega,
  voltea, rueda, aplasta, baila, canta, cuenta, dime, golpea, sacude
WISH: (quiero|necesito|quisiera|me gustaría) [ver|tener]
GOES: va, van, (debe|deben|debería|tiene que|tienen que|ha de), esté, estén, quede, vaya
HELPER: ir, estar, quedar, acabar
NEEDS: {top up: "necesita, necesitan, requiere, debe (tener|contener|llevar)"}
COPULA: es, son, está, están, sea, queda, se encuentra
STOOD: estaba [antes], estaban
EXISTS: {"": "hay, ves", hint: "mira, de entre"}

NEVER: nunca, jamás, ni se te ocurra, evita, evite, evitar, prohibid~, ningún, ningun~, deja de, dejar de,
  donde está, en su sitio, en paz, quiet~, prohíbo, tampoco, olvídalo, (es|era) broma, abstente, cancela,
  nada, não, nao, non, mai
DONT: "[pero|y] no, nunca, jamás, evita, evite"
MUST_NOT: no (debe|deben|puede|pueden|se|va|van)
TOUCH: {touch: "toques, toque, tocar, toca, golpees, golpear"}
KEEP: deja, deje, dejando, mantén, mantenga
UNMOVED: {touch: en paz, move: "donde (está|están), en su (sitio|lugar), quiet~"}
STAYS: se queda, se quedan
HALT: para, detente, alto, espera
NOT: no
NOR: ni, y no
EXCEPT: {"": "excepto, salvo, menos", not: pero no, instead: "en vez de, en lugar de"}
WITHOUT: sin
CONDITION: {"": "si, cuando, mientras, a menos que", or: o}
PROVISO: mañana, ayer, más tarde, anoche, minutos, segundos, imagina, supón, supongamos, boca abajo,
  al revés, dijo, ya
STRAY: aquí, yo, qué tal, cómo, por qué, he, ha, has, fue, cayó, puse, puso, movió, quedó

AND: y, e
BUT: pero, sino
THEN: luego, y luego, después, y después, entonces, a continuación
SEQUENCE: {before: antes de, after: después de, first: pero (primero|antes)}
CORRECTION: corrección, digo, (quiero|quise|quería) decir, mejor dicho, o mejor, es~ no, ese no
NO: {"": "no", wait: espera, sorry: "perdón, perdona, mejor"}
TOO: también
INSTEAD: en su lugar
SAME: haz lo mismo (con|para|en), lo mismo (con|para|en), igual (con|para)
AGAIN: otra vez, de nuevo, repite, repítelo, hazlo (otra vez|de nuevo), una vez más

DET: {"": "el, la, los, las", a: "un, una", another: "otro, otra", this: "este, esta, ese, esa, estos, estas, esos, esas",
  picture: "mi, mis", robot: "tu, tus", its: "su, sus"}
EVERY: {"": "tod~, todo lo demás", each: "cada, cada un~", both: "ambos, ambas"}
ANY: cualquier, cualquiera
FEW: algunos, algunas, varios, varias, unos (pocos|cuantos)
SHARE: {1/2: "la mitad de, medio"}
MORE: más
IT: {"": "ello, él, ella, lo, la, eso, esto", them: "ellos, ellas, los, las"}
THERE: {to: "ahí, allí", "on": encima, in: "dentro, adentro"}
VIEWER: {picture: mí, robot: "ti, el robot"}
WHAT: {place: donde}
RELATIVE: que
WITH: {"": "con, lleva, tiene, muestra", holds: contiene}
PAIR: {"": "con, por, de"}
OF: de
FOR: para
SIDE_OF: de
WRITTEN: {"": "dice, pone, etiquetad~, marcad~, con la etiqueta", noun: "palabra, nombre"}
SAME_COLOUR: de (el mismo|su mismo|su) color, de el color correspondiente
AS: que
LINK:
  to: a, en, hasta, ->
  towards: hacia
  "on": sobre, encima de, arriba de
  in: dentro de, adentro de, en el interior de
  near: cerca de, junto a, a el lado de
  closer: más cerca de
  touching: tocando, pegad~ a
  in_front_of: delante de, enfrente de, frente a
  behind: detrás de, atrás de, tras
  place_of: en el (lugar|sitio) de
  under: debajo de, bajo
  between: entre
  amid: rodead~ (de|por)
  apart_from: lejos de, alejad~ de, separad~ de
  from: desde, fuera de, de (dentro|encima) de
MOTION: a, hasta, ->
EXIT: fuera de, de (dentro|encima) de
NEAREST: {nearest: "más (cercan~|próxim~)", farthest: "más (lejan~|lejos|alejad~)"}
UTMOST: más, de el todo
DIRECTION: {front: hacia (delante|adelante|abajo), back: hacia (atrás|arriba)}
SLIGHT: un (poco|poquito), ligeramente
UNIT: {0.001: "mm, milímetro, milímetros", 0.01: "cm, centímetro, centímetros", 1: "metro, metros", 0.0254: "pulgada, pulgadas"}
ANGLE: {1: "grados, °"}
TURN: {90: un cuarto de (vuelta|giro), 180: media vuelta}
SPIN: {-1: "en [el] sentido (horario|de las agujas de el reloj)", 1: "en [el] sentido (antihorario|contrario a las agujas de el reloj)"}
MANNER:
  colour: (por|según) [su|el] <hue>
  kind: (por|según) [su|el] (tipo|tipos|clase)
  shape: (por|según) [su|la] (forma|formas)
  size: (por|según) [su|el] tamaño, de mayor a menor, de el más grande a el más pequeño
  inverted: de menor a mayor, de el más pequeño a el más grande
  upwards: de abajo a arriba, en (ese|este) orden
  groups: en (grupos|montones)
  tower: en una (torre|pila), un~ (encima de|sobre) [el|la] otr~
  row: en [una] (fila|línea|hilera)
  together: juntos, juntas

SIDE: {left: izquierd~, right: derech~, top: "arriba, superior", bottom: "abajo, inferior",
  front: "delanter~, delante, frente", back: "traser~, atrás, fondo", middle: "medio, centro, central, en medio"}
SIDE_NOUN: {side: "lado, parte, mitad, zona", edge: "borde, extremo", corner: "esquina, rincón", row: fila}
EXTREME:
  least: más pequeñ~, pequeñ~, menor, más baj~
  most: más (grande|grandes), grande, grandes, mayor, más alt~
ORDINAL: {1: "primer, primer~", 2: "segundo, segunda", 3: "tercer, tercer~", 4: "cuarto, cuarta", -1: últim~}
STATE: {empty: "vací~, libre", occupied: "llen~, ocupad~", upright: de pie, lying: tumbad~, alone: "solo, sola, aislad~"}
SHADE: clar~, oscur~
REST: otr~, demás, resto, restantes, todo lo demás
COLOUR: {red: roj~, orange: "naranja, naranjas, anaranjad~", yellow: amarill~, green: "verde, verdes",
  blue: "azul, azules", purple: "morad~, violeta, lila, púrpura", pink: "rosa, rosas, rosad~",
  brown: "marrón, marrones", black: negr~, white: blanc~, grey: "gris, grises"}
FORM: {cube: "cubo, cubos, cubito", block: "bloque, bloques", box: "caja, cajas",
  ball: "bola, bolas, pelota, pelotas, esfera, esferas, balón", cylinder: "cilindro, cilindros",
  can: "lata, latas", container: "contenedor, contenedores, recipiente, recipientes, bandeja, bandejas,
  cesta, cestas, cesto, canasta, papelera, basura, cubo de [la] basura, cubeta, cubetas"}
CARD: tarjeta, carta, imagen, foto, dibujo, ficha
TABLE: mesa [de trabajo], escritorio, encimera, banco [de trabajo], mostrador, superficie
SUPPORT: {flat: "bandeja, plato, tabla", vessel: "caja, cajas, taza, cuenco, bol, olla, bolsa, kit"}
STACK: torre, pila
MAT: tapete, alfombrilla, esterilla
THING: {"": "cosa, cosas, objeto, objetos, todo, demás, resto, todo lo demás", raised: "pieza, piezas",
  one: "uno", any: "algo, nada [más]"}
PLURAL: cubos, bloques, cajas, bolas, pelotas, esferas, cilindros, latas, objetos, cosas, piezas,
  contenedores, recipientes, bandejas, cestas, cubetas, demás, resto
PROPERTY: {even: par, odd: impar, prime: primo}
COMPARE: {">": "mayor que, más que, >", "<": "menor que, menos que, <", "=": "igual a, ="}
NUMERAL: número, cifra, dígito
LETTER: letra
PERSON: persona, hombre, mujer, señor, señora, chic~, niñ~
NUMBER: {0: cero, 1: uno, 2: dos, 3: tres, 4: cuatro, 5: cinco, 6: seis, 7: siete, 8: ocho,
  9: nueve, 10: diez, 11: once, 12: doce, 13: trece, 14: catorce, 15: quince, 16: dieciséis,
  17: diecisiete, 18: dieciocho, 19: diecinueve, 20: veinte, 30: treinta, 40: cuarenta,
  50: cincuenta, 100: cien}
PLUS: más, +
MINUS: menos, -
TIMES: por, multiplicado por, veces, x, *, ×
DIVIDE: dividido por, dividido entre, entre, /, ÷
POWER: elevado a, ^
RAISED: {square: "al cuadrado, ²", cube: "al cubo, ³"}
FUNCTION: {root: "raíz cuadrada de, raíz de, √", half: mitad de, double: doble de,
  triple: triple de}
COMBINE: {sum: suma de, product: producto de, difference: "diferencia entre, diferencia de",
  quotient: cociente de}
RESULT: resultado de, respuesta de, respuesta a
