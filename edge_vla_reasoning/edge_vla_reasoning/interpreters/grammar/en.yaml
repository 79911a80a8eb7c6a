# The words that give an English instruction its structure. Names of things are never listed.
# Keys are the members of tokens.Tag; "~" stands for each of the endings.
format: 1
endings: ["", s]
COURTESY: please, pls, plz, kindly, thanks, thank you, thx, cheers, for me, carefully, gently,
  quickly, if you can, if you could, if you would, if you please, if possible, if you don't mind,
  if you wouldn't mind, when you can, when you get a chance, when you're ready, right now,
  right away, would you, will you, could you, can you, asap, thanks a lot, thank you very much,
  neatly, nicely, safely, softly, quietly, precisely, immediately, excuse me, good morning,
  good afternoon, good evening, for us, could u, can u, would u, will u, pleease, pretty please, ty,
  tysm, ta, thanks so much, thank you so much, many thanks, thanks in advance, thank u,
  much appreciated, slowly, very carefully, very gently, very slowly, really carefully,
  nice and gently, nice and slow, real quick, with care, be careful, take your time, at once,
  straight away, as soon as possible, as fast as you can, at your convenience, hi there,
  hello there, hey there, be a dear and, be a pal and, be a good robot and, do me a favor,
  do me a favour, for now, for a moment, for a sec, for a second, buddy, mate, my friend,
  if you will, if you dont mind, would ya, will ya, lol, briefly, delicately, cautiously, promptly,
  swiftly, squarely, 🙏, 🙂, 😊, 😀, 😉, 👍, with your gripper, with the gripper, using your gripper,
  using the gripper, obviously, of course, i hope you're well, hope you're well,
  hope you're doing well, i hope you're doing well, how are you, how are you doing, how's it going,
  good day, greetings, have a nice day, sorry about that, pardon me, thanks a bunch,
  thanks a million, thanks a ton, thanks very much, thank you kindly, thanks again,
  thanks for your help
OPENER: hey, hi, hello, ok, okay, alright, now, just, so, well, yes, robot, arm, first, firstly,
  finally, lastly, also, next, go ahead and, go and, go ahead, try to, try and, let's, let us,
  you should, you can, you need to, you must, be so kind as to, be so kind and, be able to,
  possibly, maybe, help me, your task is to, i was wondering if you could, do me a favor and,
  do me a favour and, why don't you, don't forget to, make sure to, make sure you, make sure,
  make sure that, would it be possible to, is it possible to, great, good job, well done,
  is it possible for you to, would it be possible for you to, task, instruction, command, simply,
  your job is to, time to, yo, oh, ah, right then, all right, yeah, yep, sure, cool, good, nice one,
  perfect, excellent, awesome, actually, hiya, howdy, dear robot, bot, secondly, thirdly,
  first of all, to start, to finish, last, lets, you could, you may, you might, you have to,
  you are to, you'll need to, you will need to, you ought to, you gotta, we should, we need to,
  we have to, we must, any chance you could, any chance you can, is there any chance you could,
  is there any way you could, do you think you could, do you think you can, think you could,
  think you can, i wonder if you could, i'm wondering if you could, i was hoping you could,
  i hope you can, i was hoping you would, are you able to, might you, be kind enough to,
  be good enough to, be willing to, care to, can i ask you to, could i ask you to, may i ask you to,
  can i get you to, could i get you to, could i trouble you to, i'm asking you to, i ask you to,
  i order you to, i think, i guess, i reckon, i suggest you, perhaps, feel free to, remember to,
  be sure to, dont forget to, do not forget to, ensure, ensure that, see to it that, see if you can,
  proceed to, the task is to, the goal is to, your goal is to, all you have to do is,
  all you need to do is, it's time to, quick, quick one, quick favor, quick favour, one more thing,
  next up, new task, next task, request, goal, todo, do please, by any chance, help me to, like to,
  sorry, you'll want to, you want to, wanna, want to, do you want to, any way you could,
  any way you can
MOVE: move, put, place, set, bring, drop, drop off, stack, lay, carry, transfer, shift, position,
  relocate, deliver, stick, pop, deposit, rest, park, insert, send, transport, leave, return,
  pick and place, plonk, plop, plunk, stow, store, stash, load, pile, perch, balance, sit, stand,
  lower, situate, reposition, convey, ferry, tuck, slot, slip, plant, land, mv, put down, set down,
  lay down, place down, release
LEAVE: leave
ARRANGE: {stack: "stack, pile", sort: sort, swap: swap, remove: remove, unstack: unstack}
MANNER:
  colour: by colour, by color
  kind: by kind
  shape: by shape
  size: by size
  inverted: by rising size
  upwards: from bottom to top
  downwards: from top to bottom
  groups: into groups
  stacks: into stacks
  together: together
PICK: pick, pick up, pickup, grab, lift, lift up, take, grasp, grip, hold, hold up, get, fetch,
  raise, get hold of, take hold of, grab hold of, pick out, collect, retrieve, seize, snatch, snag,
  hoist, scoop up, raise up, elevate, clasp, pluck
POINT: point, point at, point to, point out, point towards, show, show me, indicate, hover over,
  hover above, highlight, point me to, direct me to
FIND: find, locate, look for, identify, work out, figure out, calculate, compute, solve, spot,
  search for, choose, select
GOES: goes, belongs, should go, should be, must go, must be, needs to go, needs to be, has to go,
  should be placed, should be put, should be moved, needs to be moved, ends up, should end up,
  must end up, needs to end up, has to be, is to go, ought to go, must be placed, must be moved,
  belong
UNSUPPORTED: push, slide, throw, toss, open, close, pour, rotate, turn, flip, spin, cut, wave,
  dance, clear, clean, tidy, wipe, shake, break, smash, crush, hit, knock, press, pull,
  drag, roll, fold, fill, empty, give, hand, pass, make, build, draw, write, paint, count,
  eat, destroy, squeeze, touch, cover, kick, nudge, shove, hide, ignore, inspect, describe, go,
  come, walk, drive, run, talk, speak, listen, look, welcome, take a picture, take a photo,
  take a look, take apart, take a break, take off, get rid of, get lost, pick a number, set fire to,
  set up, fling, hurl, lob, yeet, launch, shoot, slam, flick, bounce, juggle, glue, weld, attach,
  fasten, screw, unscrew, tie, wrap, stir, mix, cook, wash, dry, polish, scrub, sweep, burn, melt,
  tear, rip, bend, twist, tilt, tip, topple, tap, poke, punch, slap, stab, slice, chop, peel,
  squash, weigh, measure, scan, compare, admire, check, read, translate, copy, delete, erase, print,
  sing, play, tell, say, explain, list, switch, exchange, replace, arrange, align, organize,
  organise, shuffle, scatter, separate, stick out, catch, feed, serve, buy, sell, jump, fly, follow,
  watch, think, dump, spill, shut, lock, unlock, reset, restart, reboot, undo, repeat, blow, spray,
  sprinkle, staple, tape, nail, bash, whack, scoot, teleport, beam, take care, get on, get going
NEVER: don't, dont, do not, never, must not, mustn't, should not, shouldn't, cannot, can't, won't,
  may not, avoid, refrain, forbidden, prohibited, not allowed, nothing, nowhere, neither, nor, none,
  under no circumstances, away from, alone, nevermind, untouched, anywhere but, anywhere except,
  doesn't, didn't, shouldnt, mustnt, cant, wont, doesnt, didnt, don t, shan't, wouldn't, couldn't,
  needn't, no need, no way, not ever, no longer, on no account, by no means, at no point,
  in no case, banned, forbid, prohibit, disallowed, illegal, off limits, not permitted,
  not supposed, bad idea, a mistake, hands off, hold off, stay away, steer clear, stay put, stays,
  stay, remain, remains, where it is, as it is, as is, anything but, anything except, kidding,
  joking, jk, just a joke, forget it, forget that, nvm, cancel that, changed my mind, disregard,
  ignore that, ignore this, belay that, abstain, desist, resist, refuse, prevent, nobody, no one, 🚫,
  ❌, ⛔, under no circumstance, no no, no more, hate, last thing, over my dead body, hold back,
  absolutely not, no good, no place, anything other than, anywhere other than, anywhere else
HALT: stop, halt, cancel, keep, wait, abort, forget, no, quit, skip, cease, pause, freeze, hold on,
  hang on, nope, nah
NOT: not, but not, and not, instead of, rather than, except, except for, other than, isn't, isnt,
  aren't, apart from, excluding, as opposed to, non
EXCEPT: except, except for, other than, apart from, excluding, but not
WITHOUT: without, with no
CONDITION: if, unless, when, whenever, while, until, once, before, after, as soon as, in case,
  provided, otherwise, or, either, because, whether, till, assuming, providing, depending,
  as long as, supposing, in the event, on condition
EVERY: all, every, each, everything, both, all of them, both of them
STRAY: but, is, are, was, were, be, would, should, could, did, do, does, i, you, we, me, what, why,
  how, there, here, somewhere, anywhere, yet, again, twice, slowly, very, really, away, back,
  instead, so, maybe, perhaps, probably, they, he, she, am, been, being, had, might, must, shall,
  i'm, it's, us, yonder, too, also, though, although, however, anyway, whatever, else, ever, still,
  apart, together, as, than, quite, rather, such, whom, actually, just, forth, aside, invisible,
  imaginary, missing, nonexistent, wrong, former, using
PROVISO: tomorrow, today, yesterday, tonight, later, soon, eventually, sometime, someday, earlier,
  ago, already, previously, next week, next time, next month, next year, last week, last time,
  last night, this evening, this afternoon, this morning, in a minute, in a moment, in a bit,
  in a while, in future, in the future, noon, midnight, o'clock, pm, monday, tuesday, wednesday,
  thursday, friday, saturday, sunday, on my signal, on my mark, on my command, seconds, minutes,
  hours, days, always, usually, normally, sometimes, often, daily, repeatedly, forever, halfway,
  almost, partly, partially, upside down, sideways, backwards, backward, diagonally, vertically,
  horizontally, on its side, face down, face up, clockwise, violently, forcefully, roughly, hard,
  cm, mm, centimeter~, centimetre~, millimeter~, millimetre~, inch, inches, degrees, hypothetically,
  theoretically, in theory, imagine, suppose, pretend, what if, in your head, mentally, virtually,
  simulate, said, told, with your, with force, with both hands, with one hand, myself, ourselves,
  on the floor, onto the floor, to the floor, on the ground, in my hand, into my hand, from a height
REPORT: went, gone, fell, fallen, got, came, took, brought, sat, sits, lies, stands, rests, looks,
  looked, seems, seemed, appears, ended, landed, rolled, dropped, slid, jumped, lives, fits, likes,
  loves, thinks, knows, wants, needs, happened, moved, placed, laid, stacked, positioned, situated,
  located
CORRECTION: correction, i mean, i meant, oops, whoops, make that, scratch that, strike that,
  or rather, on second thought~, my bad, my mistake, change that to, better yet
ANSWER: use, take, pick, move, choose, select, go with, go for, i want, i'd like, i'll take, it's,
  it is, that would be, make it, sorry, um, uh, hmm, try, do, i was talking about,
  i'm talking about, it should be, that'd be, i said, let's go with, the answer is, i prefer,
  i choose
PLURAL: cubes, blocks, boxes, balls, spheres, cylinders, cans, tins, things, objects, items, ones,
  cuboids, bins, containers, trays, baskets, tubs, crates, stacks, towers, piles, mats, pads
MATCHING: matching
REST: other
MAT: mat~, pad~, placemat~
STACK: stack~, tower~, pile~
CATEGORY: shape, sign, logo, brand, company, app, mark, emblem, label, figure, figurine, model, toy,
  piece, slice, mat, pad, spot, sheet, paper, square, one, creature, machine, instrument, character,
  cartoon, head, print, pattern, design, outline, package, pack, product, store, shop, website,
  thingie
THEN: then, and then, after that, afterwards, and after that, followed by
AND: and, &
DET: the, the only, whichever, a, an, this, that, my, your, our, some, these, those
ANY: any, either one, any one, whichever one
IT: {"": "it, him, her", them: them}
RELATIVE: that, which, who, whose, used, you use, you can, you would, you'd, you could, you might,
  where you, that is, which is, who is, that's, that are, that you, that can, thats
WITH: with, wearing, showing, depicting, having, has, that has, which has, who has, that shows,
  which shows, containing, holding, displaying, featuring, bearing, picturing, shows, that displays,
  which displays, that depicts, which depicts, that features, that contains, which contains,
  that is showing, which is showing, representing, that represents, which represents, that pictures
OF: of, for
PARTICLE: up, down, over, back, right, directly, straight, exactly, somewhere, to be, to go, moved,
  placed, to be placed, to be moved, sitting, lying, resting, located, so that it is, so it is,
  so it's, so that it's, so it sits, so that it sits, so it ends up, so that it ends up, just,
  smack, dead, across, all the way, laid, set down, standing, positioned, situated, stacked, put,
  immediately
LINK:
  to: to, towards, toward, at, ->, =>, →, @
  "on": on, onto, on to, upon, atop, on top of, on the top of, ontop, ontop of, to the top of,
    onto the top of, in the middle of, in the centre of, in the center of, on the middle of,
    on the centre of, on the center of, to the middle of, to the centre of, to the center of,
    on to the top of, over the top of, over top of
  above: above, over
  in: in, into, in to, inside, inside of, within
  near: near, near to, nearby, close to, closer to, next to, nextto, beside, besides, by, alongside,
    adjacent to, close by, by the side of, at the side of, to the side of, side by side with,
    in the vicinity of, next door to, neighbouring, neighboring, touching
  left_of: left of, to the left of, on the left of, on the left side of, to the left side of,
    at the left of, to left of, on the left hand side of, to the left hand side of, left from,
    to the left from, on the left side from
  right_of: right of, to the right of, on the right of, on the right side of, to the right side of,
    at the right of, to right of, on the right hand side of, to the right hand side of, right from,
    to the right from
  place_of: in place of, in the place of
  away: aside on
  coloured_like: of the same colour as
  below: below, under, underneath, beneath
  between: between, in between
  other: behind, in front of, around, through, against, across, outside, on the edge of,
    at the edge of, to the edge of, on the corner of, at the corner of, opposite, beyond, past,
    in back of, along, far from, via
  from: from, out of, off, off of
  nearest: nearest, nearest to, closest, closest to
  farthest: farthest from, furthest from, farthest away from, furthest away from, most distant from
SIDE:
  left: left, leftmost, left most, left hand, far left, furthest left, farthest left,
    furthest to the left, farthest to the left, very left, extreme left
  right: right, rightmost, right most, right hand, far right, furthest right, farthest right,
    furthest to the right, farthest to the right, very right, extreme right
  top: top, topmost, top most, upper, uppermost, very top, highest up, furthest up
  bottom: bottom, bottommost, bottom most, lower, lowermost, very bottom, lowest down, furthest down
  middle: middle, center, centre, central
  inner: closest to you, nearest you, nearest to you, closest to the robot, nearest the robot,
    nearest to the robot, closest to the arm, nearest the arm, closest to the base
  outer: farthest from you, furthest from you, farthest from the robot, furthest from the robot,
    farthest away from you, furthest away from you, farthest from the arm, furthest from the arm
TABLE: table, desk, tabletop, workbench
SIDE_NOUN: side, corner, edge, end, of the table
EXTREME:
  least: smallest, smaller, small, little, tiny, tiniest, lowest, least, minimum, min, lesser
  most: largest, larger, large, biggest, bigger, big, greatest, greater, highest, higher, maximum,
    max
  shortest: shortest, shorter
  tallest: tallest, taller
ORDINAL: {1: "first, 1st", 2: "second, 2nd", 3: "third, 3rd", 4: "fourth, 4th", 5: "fifth, 5th",
  6: "sixth, 6th", -1: "last, latter"}
PROPERTY: {even: even, odd: odd, prime: prime, 1 digit: "single digit, one digit, 1 digit, 1-digit",
  2 digits: "double digit, two digit~, 2 digit~, 2-digit",
  3 digits: "triple digit, three digit~, 3 digit~, 3-digit"}
COMPARE:
  ">": greater than, larger than, bigger than, higher than, more than, >
  "<": less than, smaller than, lower than, fewer than, <
  "=": equal to, equals, equal, =
  multiple: divisible by, multiple of
COLOUR: {red: "red, crimson, scarlet, reddish", orange: orange, yellow: "yellow, yellowish",
  green: "green, greenish", blue: "blue, navy, navy blue, bluish", cyan: "cyan, turquoise,
  teal", purple: "purple, violet", pink: "pink, magenta", brown: brown, black: black, white: white,
  grey: "grey, gray"}
FORM:
  cube: cube~
  block: block~, cuboid~
  box: box, boxes
  ball: ball~, sphere~, orb
  cylinder: cylinder~
  can: can~, tin~, tin can, tube
  container: bin~, container~, tray~, basket~, tub~, crate~, trash, trash can, garbage can,
    trash bin, rubbish bin, dustbin
TYPO_FOR: {"on": "no, om, pn", to: "too, 2, two, tp, ti", in: "im, un"}
CARD: card~, picture, image, photo, photograph, drawing, icon, emoji, tile, symbol, pic,
  illustration, flashcard, sticker
WRITTEN: word, name, text, says, saying, that says, which says, reads, that reads, labelled,
  labeled, marked, named, which reads, that spells, that is labelled,
  that is labeled, sign that says, sign saying, sign that reads, label that says
NUMERAL: "number, digit, numeral, value, numbered, integer, #"
LETTER:
  "": letter, capital, capital letter, character, uppercase, upper case, lowercase, lower case
  aeiou: vowel
  bcdfghjklmnpqrstvwxyz: consonant
LETTER_STEP:
  1: letter after, letter right after, letter just after, letter that comes after, letter following,
    letter which comes after, letter that comes right after, letter that follows, next letter after
  -1: letter before, letter right before, letter just before, letter that comes before,
    letter which comes before, letter that comes right before, letter preceding, letter that precedes
THING: other, one, thing, object, item, something, colored, coloured, printed, written, drawn,
  shaped, things, objects, items, ones, thingy, everything
PERSON: person, man, woman, lady, guy, boy, girl, child, kid, gentleman, someone, somebody, face
NUMBER: {0: zero, 1: one, 2: two, 3: three, 4: four, 5: five, 6: six, 7: seven, 8: eight, 9: nine,
  10: ten, 11: eleven, 12: "twelve, dozen", 13: thirteen, 14: fourteen, 15: fifteen, 16: sixteen,
  17: seventeen, 18: eighteen, 19: nineteen, 20: twenty, 30: thirty, 40: forty, 50: fifty,
  60: sixty, 70: seventy, 80: eighty, 90: ninety, 100: hundred, 1000: thousand}
PLUS: plus, +, added to, increased by
MINUS: minus, -, less, reduced by, take away, decreased by, negative
TIMES: times, x, *, ×, ·, multiplied by, multiplied with, times as much as, lots of
DIVIDE: divided by, /, ÷, over
POWER: to the power of, to the power, raised to, raised to the power of, ^, **
RAISED: {2: "squared, ²", 3: "cubed, ³", double: doubled, triple: tripled, half: halved}
FUNCTION:
  root: square root of, square root, root of, sqrt, √
  cube_root: cube root of
  square: square of
  cube: cube of
  half: half of, half, half a, one half of, halve, halving
  third: third of, one third of
  quarter: quarter of, one quarter of
  double: twice, double, double of, doubling, twice as much as
  triple: triple, thrice, triple of
  next: number after, successor of, number that comes after, number following,
    number right after, number just after, number that follows, number which comes after,
    number that comes right after, next number after
  previous: number before, predecessor of, number that comes before, number preceding,
    number right before, number just before, number that precedes, number which comes before,
    number that comes right before
COMBINE:
  sum: sum of, total of, adding, addition of, add, add up
  product: product of, multiplying, multiply
  difference: difference of, difference between
  quotient: quotient of, dividing, ratio of, divide
  subtracting: subtracting, subtract
  mean: average of, mean of
RESULT: answer of, answer to, answer for, result of, solution of, solution to, value of, outcome of,
  what you get by, what you get from, what you get when you, what you get if you,
  number you get by, number you get from, number you get when you, number you get if you,
  number that you get when you, result when you, answer when you, result you get when you,
  answer you get when you, correct answer to, right answer to, correct result of
OPEN: (
CLOSE: )
