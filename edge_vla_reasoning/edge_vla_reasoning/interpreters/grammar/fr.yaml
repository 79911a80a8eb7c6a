# French. See en.yaml. Accents are ignored when words are looked up.
format: 2
endings: e|s|es|
adjectives_follow: true
patterns:
  er: e|es|ez|er
  de: de|d
elisions: l d n j s m c t qu jusqu
respellings: {du: de le, au: à le, aux: à les, pain: bread, chat: cat, ours: bear, singe: monkey, main: hand,
  lit: bed, four: oven, dent: tooth, raisin: grapes, robe: dress, pin: pine, prune: plum}

COURTESY: de couleur, (s il|sil) (te|vous) plaît, stp, svp, merci [beaucoup|d avance], doucement, délicatement, lentement,
  tout de suite, avec soin, pour moi, vite, si possible, (un par un|une par une|un à un),
  si (ça|cela) ne (te|vous) (dérange|gêne) pas, (quand|si) (tu peux|vous pouvez|tu as le temps)
HESITATION: euh, heu
VIEW: {robot: de (ton|votre) point de vue, picture: de mon point de vue}
OPENER:
  "": bonjour, bonsoir, salut, coucou, robot, d abord, enfin, ok, bon, alors, allez, veuillez, de, d, me, m,
    (peux|pourrais|veux) tu, (pouvez|pourriez|voulez) vous, [est ce que] (tu peux|tu pourrais|vous pouvez|vous pourriez),
    il faut, tu dois, (essaie|essaye|prière|serait il possible|n oublie pas|aurais tu la gentillesse) <de>,
    (je veux|je voudrais|je souhaite|j aimerais [bien]|il faut|il faudrait) que [tu|vous]
  and: maintenant, aussi
TRAILER: {"": "maintenant, à nouveau", first: d abord}
REASON: parce (que|qu), car
ANSWER: prends, utilise, je veux
HEDGE:
  only: seulement, uniquement
  "": juste, directement, exactement, environ
POSTURE: situé~

VERB:
  put: mets, met, mettez, mettre, mettes, mettiez, (pos|plac|dépos|positionn|emball)<er>, posiez, glisse,
    ne (mets|mettez|pose|posez|place|placez) (que|qu)
  move: (déplac|apport|amen|boug|emmen|décal)<er>, porte, transfère
  push: pouss<er>, (fais|faites) glisser
  drop: lâch<er>, (laisse|laissez) tomber
  leave: (laiss|gard)<er>
  add: (ajout|rajout)<er>
  fill: remplis, remplissez, remplir
  gather: (regroup|rassembl|group)<er>
  pick: (ramass|attrap|soulev|lev)<er>, saisis, saisissez, saisir
  take: prends, prenez, prendre, prend, prennes
  choose: choisis, choisissez, sélectionne
  point: (montr|point|indiqu|désign)<er> [moi], pointe de le doigt
  find: (trouv|cherch)<er>
  remove: (enlev|retir|ôt)<er>, sors, sortez, sortir
  stack: empil<er>, (fais|faites|faire|construis|construisez|construire) une (tour|pile)
  unstack: (dépil|désempil|démont)<er>, défais
  row: align<er>, (fais|faites|faire) une (rangée|ligne)
  sort: (tri|class)<er>
  separate: sépar<er>
  swap: (échang|permut|invers)<er>, intervertis, intervertir
  replace: remplac<er>
  cover: couvre, couvrez
  empty: vid<er>
  clear: (débarrass|rang)<er>
  tidy: nettoie, nettoyez, nettoyer
  turn: (tourn|pivot)<er>, (fais|faites) (pivoter|tourner)
  to bin: élimine
ALSO_NOUN: place, porte, montre, pointe, groupe, vide, vides, classe, pose
PARTICLE: {aside: "de côté, à l écart"}
UNSUPPORTED: jette, lance, ouvre, ferme, verse, coupe, casse, donne, jeter, lancer, peins,
  colle, retourne, écrase, danse, chante, compte, secoue, fais, dis
WISH: (je veux|je voudrais|j aimerais [bien]) [voir|avoir]
GOES: va, vont, doit, doivent, devrait, soit, soient, aille
HELPER: aller, être, finir, mis, mise
NEEDS: {top up: "a besoin <de>, nécessite, doit (contenir|avoir)"}
COPULA: est, sont, se trouve, se trouvent
STOOD: était, se trouvait
EXISTS: {"": "il y a, tu vois, vois tu", hint: "regarde, parmi"}

NEVER: ne, n, jamais, évite, évitez, éviter, interdit~, interdis, interdiction, aucun~, défense de, tranquille,
  pas question, surtout pas, pas touche, annule, oublie, je (plaisante|rigole), reste, rester, cesse, rien
DONT: (ne|n) [pas|jamais], (évite|évitez) <de>
MUST_NOT: ne (doit|doivent) (pas|jamais)
TOUCH: {touch: "(touch|heurt|renvers)<er>"}
KEEP: (laiss|gard)<er>, en laissant
UNMOVED: {touch: "tranquille, tranquilles", move: "où (il est|elle est|ils sont|elles sont), (à sa|à leur|en) place"}
STAYS: reste, restent
HALT: arrête, arrêtez, stop, attends, non, (laisse|laissez) tomber
NOT: pas, n est pas, ne sont pas, non pas, jamais
NOR: ni, et (pas|non)
EXCEPT: {"": "sauf, excepté, à part, hormis", not: mais pas, instead: "à le lieu <de>, plutôt que"}
WITHOUT: sans
CONDITION: {"": "si, s il, quand, lorsque, pendant, à moins que", or: ou}
PROVISO: demain, hier, plus tard, ce soir, minutes, secondes, imagine, supposons, à l envers, déjà, en théorie
STRAY: ici, je, j, tu, il, nous, été, pourquoi, comment, mis, tombé~, semble, a été, roulé

AND: et, ainsi que
BUT: mais
THEN: puis, et puis, ensuite, et ensuite, après ça
SEQUENCE: {before: avant <de>, first: mais d abord}
CORRECTION: correction, je (veux|voulais) dire, ou plutôt, pas (celui|celle) là
NO: {"": non, wait: attends, sorry: "pardon, plutôt"}
TOO: aussi, également
INSTEAD: à la place
SAME: (fais|faites) (pareil|de même|la même chose) (avec|pour), (pareil|idem|[la] même chose) (avec|pour)
AGAIN: encore [une fois], recommence, refais le, à nouveau

DET: {"": "le, la, les, l", a: "un, une", another: "un autre, une autre, encore (un|une)", this: "ce, cet, cette, ces",
  picture: "mon, ma, mes", robot: "ton, ta, tes, votre", its: "son, sa, ses, leur, leurs"}
EVERY: {"": "tout, toute, tous, toutes, tout le reste", each: "chaque, chacun~"}
ANY: n importe (quel|quelle|lequel|laquelle)
FEW: quelques, plusieurs
SHARE: {1/2: la moitié}
MORE: de plus, autres
IT: {"": "le, la, l, lui, elle, ça", them: "les, eux, elles"}
THERE: {to: "là bas", "on": "dessus, par dessus", in: dedans, near: à côté}
VIEWER: {picture: moi, robot: "toi, vous, le robot"}
WHAT: {place: là où}
RELATIVE: qui, que, qu
WITH: {"": "avec, portant, porte, montre", holds: "contenant, contient"}
PAIR: {"": "avec, par, contre", by: "de, d"}
OF: de, d, des
FOR: pour
SIDE_OF: de, d, des
WRITTEN: {"": "dit, marqué~, étiqueté~", noun: "mot, nom"}
SAME_COLOUR: de [la] même couleur, de (sa|leur) couleur, de la couleur correspondante
AS: que
LINK:
  to: à, jusqu à, vers, ->
  at: en
  "on": sur, par dessus
  above: à le dessus <de>
  in: dans, à l intérieur <de>
  near: (près|à côté|proche) (de|d|des)
  closer: plus près <de>
  touching: contre
  in_front_of: devant, en face <de>
  behind: derrière
  place_of: à la place <de>
  under: sous, en dessous <de>
  between: entre
  amid: entouré~ <de>
  apart_from: loin (de|d|des), à l écart <de>
  from: depuis, hors <de>
MOTION: à, jusqu à, vers, ->
EXIT: hors <de>
NEAREST: {nearest: "[le|la] plus proche, (le|la) plus près", farthest: "[le|la] plus (loin|éloigné~)"}
UTMOST: tout, (le|la) plus
DIRECTION: {front: "vers (l avant|le bas), en avant", back: "vers (l arrière|le haut), en arrière"}
SLIGHT: un [petit] peu, légèrement
UNIT: {0.001: "mm, millimètre~", 0.01: "cm, centimètre~", 1: mètre~, 0.0254: pouce~}
ANGLE: {1: "degré~, °"}
TURN: {90: un quart de tour, 180: un demi tour}
SPIN: {-1: "dans le sens (horaire|des aiguilles d une montre)", 1: "dans le sens (antihoraire|anti horaire|inverse des aiguilles d une montre)"}
MANNER:
  colour: (par|selon) [la|leur] couleur~
  kind: (par|selon) [le|leur] (type~|sorte~)
  shape: (par|selon) [la|leur] forme~
  size: (par|selon) [la|leur] taille [décroissante], de le plus grand à le plus petit
  inverted: par taille croissante, de le plus petit à le plus grand
  upwards: de bas en haut, dans cet ordre
  groups: en (groupes|tas)
  tower: en [une] (pile|tour), les (uns|unes) sur les autres, l (un|une) sur l autre
  row: en [une] (ligne|rangée|rang|file), côte à côte
  together: ensemble

SIDE: {left: gauche, right: "droite, droit", top: "haut, supérieur~", bottom: "bas, inférieur~", front: avant,
  back: "arrière, fond", middle: "milieu, centre"}
SIDE_NOUN: {side: "côté, partie", edge: bord, corner: coin, row: rangée}
EXTREME:
  least: plus petit~, (le|la) plus petit~, petit~
  most: plus (grand~|gros|grosse), (le|la) plus (grand~|gros|grosse), grand~, gros, grosse, le plus élevé
ORDINAL: {1: "premier, première", 2: "deuxième, second, seconde", 3: troisième, 4: quatrième, -1: "dernier, dernière"}
STATE: {empty: "vide, vides, libre", occupied: "plein~, occupé~", upright: debout, lying: couché~, alone: "seul~, isolé~"}
SHADE: clair~, foncé~
MATCHING: {"": "correspondant~, assorti~"}
REST: autre, autres, restant~, le reste, tout le reste
COLOUR: {red: "rouge, rouges", orange: "orange, oranges", yellow: "jaune, jaunes", green: vert~, blue: bleu~,
  purple: "violet, violets, violette, violettes", pink: "rose, roses", brown: marron, black: noir~,
  white: "blanc, blancs, blanche, blanches", grey: gris~}
FORM: {cube: "cube, cubes", block: "bloc, blocs, pavé", box: "boîte, boîtes, caisse, caisses",
  ball: "balle, balles, boule, boules, sphère", cylinder: "cylindre, cylindres",
  can: "canette, cannette, boîte de conserve",
  container: "bac, bacs, récipient~, conteneur~, panier~, corbeille~, poubelle, plateau"}
CARD: carte, image, photo, dessin
TABLE: table, bureau, établi, plan de travail, comptoir
SUPPORT: {flat: "plateau, assiette, planche", vessel: "boîte, boîtes, caisse, tasse, bol, sac, kit"}
STACK: tour, pile
MAT: tapis
THING: {"": "chose, choses, objet, objets, tout, le reste, tout le reste", raised: "pièce, pièces",
  one: "celui, celle, ceux, celles", any: "quelque chose, rien [d autre]"}
PLURAL: cubes, blocs, boîtes, caisses, balles, boules, cylindres, objets, choses, pièces, bacs, paniers,
  récipients, ceux, celles, autres, le reste
PROPERTY: {even: pair, odd: impair}
COMPARE: {">": "plus grand que, supérieur à, >", "<": "plus petit que, inférieur à, <",
  "=": "égal à, ="}
NUMERAL: nombre, chiffre, numéro
LETTER: lettre
PERSON: personne, homme, femme, dame, monsieur, garçon, fille
NUMBER: {0: zéro, 1: un, 2: deux, 3: trois, 4: quatre, 5: cinq, 6: six, 7: sept, 8: huit, 9: neuf,
  10: dix, 11: onze, 12: douze, 13: treize, 14: quatorze, 15: quinze, 16: seize, 17: dix-sept,
  18: dix-huit, 19: dix-neuf, 20: vingt, 30: trente, 40: quarante, 50: cinquante, 100: cent}
PLUS: plus, +
MINUS: moins, -
TIMES: fois, multiplié par, x, *, ×
DIVIDE: divisé par, /, ÷
POWER: puissance, à la puissance, ^
RAISED: {square: "au carré, ²", cube: ³}
FUNCTION: {root: "racine carrée de, racine de, √", half: moitié de, double: double de,
  triple: triple de}
COMBINE: {sum: "somme de, somme d'", product: produit de, difference: "différence entre,
  différence de", quotient: quotient de}
RESULT: résultat de, réponse de, réponse à
