# The words that give an English instruction its structure. Names of things are never listed.
# Keys are the members of tags.Tag. lexicon.py explains the patterns.
format: 2
endings: s|
patterns:
  you: you|u
  want: (i|we) [really|just|also|only|still] (want|need|wanna|require|would like|would love|would prefer)|(i'd|id|we'd) [really|just|also] (like|love|prefer)
  must: should|must|shall|(need~|has|have|got|is|are|ought|is supposed|are supposed|is meant) to|gotta|had better
  hue: colour~|color~
  kind: kind~|type~|category
  tower: tower|stack|pile|column
  line: row|line
  build: build|make|form|create|construct
  big: biggest|largest|widest|bigger|larger|big|large|tallest
  small: smallest|narrowest|smaller|small|little|shortest
  lowest: (at|on) the (bottom|base)|at bottom|first|lowest|on the left
  highest: on top|(at|on) the top|last
  spot: place~|position~|spot~|location~
  trade: swap|switch|trade|exchange|change|interchange
  view: perspective|point of view|viewpoint|view|side|position|vantage point|pov|angle
  see: see|notice|find
  room: space|spot|gap|area|place|position|location
  limb: arm|gripper|hand|claw|end effector
  faulty: defective|faulty|broken|bad|damaged|finished|done|ready|in (the|my|your) way|mine|urgent|important|needed
respellings: {it's: it is, that's: that is, thats: that is, there's: there is, theres: there is,
  what's: what is, whats: what is, where's: where is, here's: here is, they're: they are,
  isn't: is not, isnt: is not, aren't: are not, arent: are not, whoever: the person who,
  ur: your, furtherest: furthest, fartherest: farthest, volt: V, volts: V}

COURTESY: please, pls, plz, kindly, pleease, pretty please, thanks [a lot|so much|in advance|a bunch|a million|a ton|very much|again|for your help],
  thank <you> [very much|so much|kindly], many thanks, thx, ty, tysm, ta, cheers, much appreciated,
  for (me|us|now|a moment|a sec|a second), (would|will|could|can) (you|u|ya), asap, right (now|away),
  if you (can|could|would|please|will|like|don't mind|wouldn't mind), if possible,
  (if|unless) (it|that) is [not] (too much|any|no|a) (trouble|bother|problem|to ask),
  if (it|that) is (ok|okay|alright|all right|fine|possible) [with you|by you],
  (if|when|whenever|once|as soon as) (you|you've) (have|get|got) (time|(a|some) (moment|minute|sec|second|chance|time)),
  (when|whenever|once|as soon as) (you're|youre|you are) (ready|free|able), (when|whenever) you can,
  no (rush|hurry|pressure|worries), [very|really] (carefully|gently|slowly|quickly), neatly, nicely,
  safely, softly, quietly, briefly, delicately, cautiously, promptly, swiftly, squarely, securely,
  nice and (gently|slow), real quick, with care, be careful, take your time, at once, straight away,
  as soon as possible, as fast as you can, at your convenience, excuse me, pardon me, sorry about that,
  good (morning|afternoon|evening|day), (hi|hello|hey) there, greetings, have a nice day,
  be a (dear|pal|good robot) and, buddy, mate, my friend, lol, obviously, of course, 🙏, 🙂, 😊, 😀, 😉, 👍,
  do (me|us) a [quick|big] (favor|favour|solid), (with|using|in) (your|the) (gripper|claw|fingers),
  how are you [doing], how's it going, one (by one|at [a] time|after another|after the other), in turn,
  hope you're [doing] well, i hope you're [doing] well, in the air, into the air, by pointing [at it|to it],
  from where it is [now], if you'd be so kind, in total, altogether, individually, in <hue>
HESITATION: um, umm, uh, uhh, er, erm, hmm, hm
VIEW:
  robot: (from|in) (your|the robot 's) [own] (perspective|point of view|viewpoint|view|vantage point|pov),
    from your (side|position|angle), as you see (it|them), as seen (by|from) you,
    from where you (are|sit|stand) [sitting|standing], relative to you,
    (if|when|as) you (are facing|face) the table
  picture: (from|in) (my|our|the camera 's) (perspective|point of view|viewpoint|view|vantage point|pov),
    from my (side|position|angle), as i see (it|them), as seen (by|from) me, in the (image|camera),
    from where i (am|sit|stand) [sitting|standing]
OPENER:
  "": hey, hi, hello, ok, okay, alright, all right, just, only, so, well, yes, robot, arm, bot, dear robot,
    first [of all], firstly, secondly, thirdly, finally, lastly, last, next [up], to (start|finish),
    go [ahead] and, go ahead, go on, try (to|and), let's, lets, let us, help me [to], like to, wanna,
    <you> (should|can|could|may|might|must|will|gotta|(need|have|are|ought|want|are going) to),
    you'll [need to|want to], you will (need|want) to, we (should|must|need to|have to), i would, i'd,
    be (able|willing) to, possibly, maybe, perhaps, simply, quick [one], great, good [job], well done,
    (your|the) (task|job|goal) is to, (don't|do not) forget to, remember to, (make|be) sure (to|you),
    why (not|don't you|don't we), (won't|can't|couldn't|wouldn't) you, (can|could|shall) we,
    time to, it is time to, yo, oh, ah, right [then], yeah, yep, sure, cool, nice one, perfect, excellent,
    awesome, actually, hiya, howdy, sorry [to (bother|trouble|disturb|interrupt) you], care to, want to,
    do you want to, i (think|guess|reckon|suggest you), feel free to, see if you can, proceed to,
    all you (have|need) to do is, what (i want|i need|i'd like) you to do is, one more thing,
    (next|new) (task|job), task, instruction, command, request, todo, do please, by any chance, <want> to,
    i (don't suppose you could|hate to ask), quick (favor|favour), (how|what) about (you|we), this time,
    (use|using|with) (the|your) [robot|robotic] (arm|gripper|claw) [to|and], use your hand (to|and),
    starting, going, counting, beginning
  and: now, also, plus
TRAILER: {"": "now, next, ok, okay, again, once more, completely, fully, though", first: first}
POLITE:
  "": i, i'd, i'm, id, im, it, it'd, its, that, that'd, we, we'd, you, you're, you'd, am, is, was, are,
    would, will, be, really, very, so, super, most, much, greatly, just, totally, ever, quite, a lot,
    need, want, like, love, wish, ask, asking, order, for, kind, good, possible, chance, any, there, way,
    think, hope, wonder, trouble, might, do, can, could, may, able, get, help, me, out
  pleased: great, nice, lovely, helpful, grateful, happy, glad, wonderful, fantastic, brilliant, ideal,
    obliged, appreciate [it], appreciated, wondering, hoping, fine, (it|that) ok, (it|that) okay
REQUEST:
  "": (as|enough|possible|able) to, <you> to, <you> (could|would), if <you> (could|would|can), wish you'd
  verb: go
  polite: if <you>, <you> can, if
ASKING: mind, do you mind, (how|what) about, try, (start|begin) [by], consider, help [me] (with|by), by
REMARK: that is (it|all), that'll be all, (it|this|that) is <faulty>, they are <faulty>,
  (i'm|im|i am|we're|we are) (tidying|cleaning|clearing|packing) [up], you're the best,
  (i'm|im|i am|we're|we are) (hungry|thirsty|tired|busy|done|bored|late|in a hurry|in a rush),
  that would be (great|nice|helpful), to (dry|cool|cool down|charge|soak|drain),
  [in order] to (store|heat|warm|cool|chill|cook|wash|rinse|clean|dry|cover|close|seal|charge) (it|them) [up|down|off],
  to be (stored|heated|warmed|cooled|chilled|cooked|washed|rinsed|cleaned), for (storage|safekeeping)
REASON: because, cause, cos, since, so [that] (i|we|nobody), so it is easier
ANSWER: use, take, pick, move, choose, select, go (with|for), <want>, i'll take, it is, that would be,
  make it, try, do, (i was|i'm) talking about, it should be, that'd be, i (said|prefer|choose),
  let's go with, the answer is, oh sorry
HEDGE:
  moving: further, farther
  only: only, just, nothing but
  "": counting, directly, right, straight, exactly, immediately, precisely, somewhere, anywhere, smack, dead,
    also, about, approximately, roughly, around, very, immediate, direct, completely, totally, currently,
    already, flush, flat, even, kind of, sort of, pretty, somewhat, more or less, more, both, accidentally,
    lined up [with] [and], in line and, way (over|off)
POSTURE: present, sitting, setting, lying, laying, resting, standing, located, situated, positioned, found, seen, left,
  hidden, hiding, buried, sandwiched, kept, stored, hanging
RESULTING: so [that] (it|they) (is|are|sit~|rest~|lie~|end~ up|will be), so that, such that it is,
  so [that] its (left|right|top|bottom|front|back) (edge|side|face) [is], to (be|go|end up|sit|land|rest|stand), (were|was) to be

VERB:
  put: put, place, set, lay, position, deposit, rest, park, insert, stick, pop, return, pick and place,
    plonk, plop, plunk, stow, store, stash, pack, perch, balance, sit, stand, lower, situate, tuck, slot,
    slip, plant, land, mount, seat, (chuck|bung), reposition, abut, kit up
  put in: throw, toss
  put on: hang [up], drape, serve
  move: move, mv, shift, bring, carry, transfer, relocate, deliver, send, transport, convey, ferry
  push: push, slide, shove
  nudge: nudge
  drop: drop [off], release, let go [of], let it go, open (the|your) gripper
  leave: leave, keep
  add: add
  give: give, hand, pass
  fill: fill [up], load, stock, top up
  gather: gather [up], collect, group, cluster
  pick: pick [up|out], pickup, grab [hold of], lift [up], grasp, grip, hold [up|on to|onto], raise [up],
    (get|take) hold of, seize, snatch, snag, hoist, scoop up, elevate, clasp, pluck, catch, fetch,
    retrieve, keep holding, dig out, go (pick up|grab|get|fetch),
    (give|hand|pass|bring|fetch|get|grab) (me|us)
  take: take, unhang, unhook
  get: get
  choose: choose, select, your target is, (i am|i'm) (thinking of|referring to)
  reach: reach (for|to|towards|toward), go for
  point: point [out], show [me], indicate, hover (over|above), highlight, (point|direct) me to, gesture,
    aim, point (your|the) (finger|gripper|arm|hand)
  find: find, locate, look for, identify, work out, figure out, calculate, compute, solve, spot, search for
  remove: remove, extract, (take|pull|get) out, take (off|away), unload, unpack
  stack: stack [up], pile [up], <build> [me] (a|one) [single|tall|neat|nice|little] <tower> [out]
  unstack: unstack, dismantle, disassemble, unpile, (take|pull) (apart|down)
  row: line [up], align, <build> [me] (a|one) [straight|neat] <line> [out]
  sort: sort [out]
  arrange: arrange, organise, organize, order, use
  match: match
  separate: separate, divide, split [up]
  swap: swap [over|round|around], switch, exchange, interchange, <trade> [the|their] <spot> [of],
    reverse the <spot> of
  replace: replace
  cover: cover
  uncover: uncover
  unlid: unlid, uncap
  empty: empty [out], clear out
  clear: clear [off]
  tidy: tidy, clean
  turn: turn, rotate, spin, twist, yaw
  to bin: bin, discard, dispose of, get rid of, throw (away|out)
  to reject: reject
  to scrap: scrap
  to rework: rework
  to quarantine: quarantine
PARTICIPLE: {put: "put, set, laid, stuck", move: "brought, sent", take: taken, pick: "picked up, lifted up"}
ALSO_NOUN: set, stick, stand, rest, park, pop, pack, slot, plant, land, seat, mount, balance, slip,
  store, lower, drop, hand, pass, load, stock, group, cluster, grip, lift, hold, catch, point, spot, stack,
  pile, line, order, match, switch, cover, empty, clear, clean, tidy, bin, reject, scrap, rework, perch,
  quarantine, position, deposit, return, split, separate, twist, turn, spin, shift, transfer, show, use,
  highlight, extract, release, pickup, insert, transport, ferry, stash, exchange, gesture, divide, fill,
  throw, toss, drape, serve, hang, slide
PARTICLE: {up: up, down: down, back: back, out: out, "off": "off", away: away, apart: apart,
  over: "over, across", aside: "aside, out of the way, to one side", around: "around, round"}
UNSUPPORTED: throw, toss, open, close, pour, flip, cut, wave, dance, wipe, shake, break,
  smash, crush, hit, knock, press, pull, drag, roll, fold, make, build, draw, write, paint, count, eat,
  destroy, squeeze, touch, kick, hide, ignore, inspect, describe, go, come, walk, drive,
  run, talk, speak, listen, look, welcome, take a (picture|photo|break), get (lost|on|going),
  pick a number, set (fire to|up), fling, hurl, lob, yeet, launch, shoot, slam, flick, bounce, juggle,
  glue, weld, attach, fasten, screw, unscrew, tie, wrap, stir, mix, cook, wash, dry, polish, scrub, sweep,
  burn, melt, tear, rip, bend, tilt, tip, topple, tap, poke, punch, slap, stab, slice, chop, peel, squash,
  weigh, measure, scan, compare, admire, check, read, translate, copy, delete, erase, print, sing, play,
  tell, say, explain, list, shuffle, scatter, stick out, feed, serve, buy, sell, jump, fly, follow, watch,
  think, dump, spill, shut, lock, unlock, reset, restart, reboot, undo, blow, spray, sprinkle, staple,
  tape, nail, bash, whack, scoot, teleport, beam, take care, hang, smack, turn (on|off|over), photograph,
  give (me|us) a (hand|break|hint|moment|minute|second|sec|list)
WISH: you want, <want> [see|to (see|have|get)], have, let's have, (can|could|may) (i|we) (get|have|see), i wish,
  (what|all) (i want|i need|i'd like) is, i wouldn't mind, time for
WANTED: (that|which) (i want|i need|i mean|i'd like), i (want|need|mean), (i am|i'm) (referring to|thinking of|talking about|after),
  (i want|i need|i'd like|i would like) you to (pick up|pick|grab|take|get), to (pick up|be picked up),
  you (need|want|have|are) to (pick up|pick|grab|take|get), you should (pick up|pick|grab|take|get),
  you (want|need|are looking for), you [can] see, that you [can] see, in question
GOES: goes, go, moves, belong~, <must>, can go, ends up, is going, needs, gets, is (wanted|needed|required), were
HELPER: be, go, get, end up, ends up, wind up, sit, rest, land, stand, now, really
MAY: {"": "can, could, make, let", sure: "make sure [that], ensure [that], see to it that"}
NEEDS:
  top up: need~, (each|both|all) need, require~, (should|must|has to|needs to) (have|hold|contain), is to (have|hold|contain)
  "": gets, takes, receives, should get, is (missing|short of|short), lacks
COPULA: is, are, will be, sit~, lie~, stands, rests, lays
STOOD: (was|were|stood|sat|lay|used to (be|stand|sit)|had been|started) [standing|sitting|lying] [before|originally|at first|earlier|previously]
EXISTS:
  "": there (is|are|should be|will be), here (is|are), (you|we) have, i have, i (see|can see),
    you [will|should|can] <see>, you'll <see>, (do you|did you) (see|notice), see, notice, you know,
    (we're|we are|i'm|i am) (building|filling|working on)
  hint: of, from, out of, among, amongst, between, look [at|to|towards|toward|in|on], looking (at|to|towards),
    (if|when) you look [at|to], focus on, consider, (start|starting|begin|beginning) (at|with),
    take a look at, go to
  find: (where|what) (is|are), how much is, as for, regarding
WALK:
  "": (turn|go|walk|step|head|look) [to (the|your)] (left|right), turn (around|round|back),
    (go|walk|step|head|move) (forward~|ahead|straight [ahead]|closer), (walk|step) back,
    take (a|one|two|a few) step~ [forward|back|to (the|your) (left|right)]
  to: (walk|head|step|come|go|drive) [over|back|up|forward|straight] (to|toward~), approach, turn (to|and) face, face,
    turn (to|toward~), (move|bring) (the|your) [robot] <limb> [over] (to|toward~|above|over)
REACH: reach (over|across|past|around|out|forward)
ROLE: {object: "object, item, pick, source, what", target: "target, destination, place, goal, where"}

NEVER:
  nothing: nothing
  anywhere: anywhere (but|except [for]|other than)
  "": cannot, can't, won't, forbidden, prohibited, not allowed, nowhere, none, nevermind,
    never mind, anything (but|except|other than), anywhere else, doesn't, didn't, don t, shan't,
    wouldn't, couldn't, needn't, no (need|way|longer|one|no|more|good|place), not ever, on no account,
    by no means, at no point, in no case, under no circumstance~, banned, forbid, prohibit, disallowed,
    illegal, off limits, not (permitted|supposed), bad idea, a mistake, hold (off|back), kidding, joking,
    jk, just a joke, forget (it|that), nvm, cancel that, changed my mind, disregard, ignore (that|this),
    belay that, abstain, desist, resist, refuse, prevent, nobody, 🚫, ❌, ⛔, hate, last thing, refrain,
    over my dead body, absolutely not, don't, do not, never, avoid, where it is, as it is, as is, untouched,
    (must|should|may) not, mustn't, shouldn't, stay~, remain~, hands off, (leave|skip) it be, better not,
    niet, não, nao, nie, inte, ikke
DONT: don't [ever], do not [ever], never, avoid, refrain from, (be careful|make sure|be sure|try|take care) not to,
  not to, (make sure|be sure|be careful) you (don't|do not), you (must not|mustn't|should not|shouldn't|may not),
  (while|whilst) not, (being careful|taking care) not to, under no circumstances [should you]
MUST_NOT: (must|should|may|shall) (not|never), mustn't, shouldn't, (is|are) not to, cannot, can't
TOUCH: {touch: "touch, bump [into], hit, disturb, knock [over|down|into], contact, handle, damage, go near"}
SHUN: stay (away from|clear of), keep (away from|clear of|off), steer clear of, hands off, avoid, avoiding, mind,
  watch out for
KEEP: {"": "leave, keep, [while] (leaving|keeping), spare", skip: "skip, ignore, omit, exclude, leave out"}
UNMOVED:
  touch: alone, untouched, be, undisturbed
  move: where (it is|they are), in [its|their] place, as (it is|is|they are), still, put, unmoved
  clear: clear, free, empty
STAYS:
  "": stay~, remain~, (must|should|has to|have to|can|may) (stay|remain)
  touch: (is|are) (off limits|out of bounds|reserved|excluded)
HALT: stop, halt, cancel, wait, abort, forget, no, quit, skip, cease, pause, freeze, hold on, hang on,
  nope, nah
NOT: not, non, (definitely|certainly|just) not, does not, doesn't
NOR: nor, neither, and not
EXCEPT:
  "": except [for], other than, apart from, excluding, save for, aside from, with the exception of, minus
  not: but not
  instead: instead of, rather than, as opposed to
WITHOUT: without, w / o, with no, has no, have no
CONDITION:
  "": if, unless, when, whenever, while, until, once, as soon as, in case, provided, otherwise, whether,
    till, assuming, providing, depending, as long as, supposing, in the event, on condition
  or: or
PROVISO: tomorrow, today, yesterday, tonight, later, soon, eventually, sometime, someday, earlier, ago,
  previously, next (week|time|month|year), last (week|time|night), this (evening|afternoon|morning),
  in (a minute|a moment|a bit|a while|future|the future), noon, midnight, o'clock, pm, monday, tuesday,
  wednesday, thursday, friday, saturday, sunday, on my (signal|mark|command), seconds, minutes, hours, days,
  always, usually, normally, sometimes, often, daily, every day, repeatedly, forever, halfway, partly,
  partially, upside down, face (down|up), violently, forcefully, hard (in|into|at), hypothetically, theoretically, in theory,
  imagine, suppose, pretend, what if, in your head, mentally, virtually, simulate, said, told,
  with (your|force|both hands|one hand), myself, ourselves, (in|into) my hand, from a height, twice,
  (head|foot) of the (table|desk|counter|bench)
STRAY: was, were, be, would, could, did, do, does, i, we, why, how, here, anywhere, yet, really, so, maybe,
  perhaps, probably, he, she, am, been, being, had, might, i'm, i'll, i'd, you'd, yonder, yours, though, although,
  however, anyway, ever, still, than, quite, rather, such, whom, actually, forth, invisible, imaginary,
  missing, nonexistent, wrong, former, went, gone, fell, fallen, got, came, took, sat, looks, looked,
  seems, seemed, appears, ended, landed, rolled, slid, jumped, lives, fits, likes, loves, thinks, knows,
  wants, happened, now

AND: and, &, as well as, along with, together with
BUT: but
THEN: then, and (then|than), [and] after that, afterwards, followed by, and finally,
  (once|when|after) (that is|it is|you're|you are|you've) (done [that]|finished)
SEQUENCE: {before: "before [you]", after: "(after|once) (you|you've|you have), after", first: but first}
CORRECTION: correction, i (mean|meant), oops, whoops, make (that|it), (scratch|strike) that, or rather,
  on second thought~, my (bad|mistake), change that to, better yet, no wait, wait no, oh (wait|no),
  not (that|this) one, [that is the] wrong (one|card|bin|box|cube|block|thing|part|place)
NO: {"": "no, nope, nah", wait: wait, sorry: "sorry, actually, rather"}
TOO: too, as well, also
INSTEAD: instead
SAME: (do [the]|the) same [thing] (for|with|to|on), same [thing|again] (for|with), likewise (for|with),
  (repeat|repeat that|do that|do it|do that again|do it again|again) (for|with)
AGAIN: again, (do|try) (it|that|the same) again, same again, the same again, repeat [that|it], once more,
  one more time, do the same

DET: {"": "the, the only", a: "a, an, a single", some: some, another: another, this: "this, that, these, those",
  picture: "my, our", robot: "your, the robot 's", its: "its [own], their [own]", which: "which, whichever"}
EVERY: {"": "all, everything, everything else", each: "each, every", both: both}
ANY: any, either, (either|any|whichever) one
FEW: a few, several, some of, a bunch of, a handful of, many, a lot of, lots of, most of
SHARE: {1/2: "[a|one] half [of]", 1/3: "(a|one) third of", 2/3: two thirds of, 1/4: "(a|one) quarter of",
  3/4: three quarters of}
MORE: more, extra, additional, further
IT: {"": "it, him, her, this, that, this one, that one, the (answer|result), itself", them: "them, they, those, these"}
THERE: {to: "there, over there, (in|to) the same (place|spot)", "on": "on top, atop, on there, on top of (both|the two)",
  in: "inside, in, in there", under: "underneath, beneath", around: on (either|both|each) side~,
  place_of: "in its place, (to|in|into|on|at) its (old|former|original|previous) <spot>", near: "nearby, close by, alongside"}
VIEWER: {picture: "me, us, the (camera|viewer), where i (am|stand|sit) [standing|sitting]", robot: "you, yourself, the (robot|arm|base), your (base|body), the robot (base|arm), the robot 's base"}
RECIPROCAL: each other, one another, eachother
WHAT: {"": "what, whatever", place: "where, somewhere, the (place|spot|position) where"}

RELATIVE: that, which, who, whose
WITH:
  "": with, wearing, showing, depicting, having, has, have, shows, displaying, displays, featuring, features,
    bearing, w /, picturing, depicts, representing, represents, using
  holds: containing, contains, holding, holds
PAIR: {"": "with, using, for, from, to", by: by}
OF: of
FOR: for
SIDE_OF: of, from
WRITTEN:
  "": says, saying, reads, reading, spells, labelled, labeled, marked, named, tagged, stamped, called
  noun: word, name, text, code, part number, (sign|label) (that says|saying|that reads), with the label
SAME_COLOUR: (of|with|in|has|have) (the same|its own|its|their own|their|a matching|matching|the matching|the corresponding) <hue>,
  the same <hue>, (matches|match|matching) (it|(its|their|the) <hue>), whose <hue> matches [it|its own|theirs]
AS: as
LINK:
  to: to, ->, =>, →, over to, up to
  at: at, @
  towards: toward~, in the direction of
  "on": on, onto, on to, upon, atop, (on|in) top (of|off), ontop [of], on to of, flat on, over [the] top of, (on|onto|on to) the surface of
  above: above, over
  in: in, into, in to, inside [of], within, in side [of]
  near: near [to], nearby, close (to|by), next (to|too|door to), nextto, (beside|besides) [of|to], by, alongside [of],
    along side [of], near (by|of), next of, paired [up] with,
    (at|by|near) the (base|foot) of,
    (almost|nearly) touching, adjacent [to], by the side of, side by side with, in the vicinity of, neighbouring, neighboring
  closer: closer to, nearer [to]
  farther: (farther|further) [away] from
  touching: touching, touches, touch, in contact with, abutting, abuts,
    until it (touches|abuts|is (touching|abutting))
  against: against, up against, flush (with|against)
  in_front_of: in (front|font) (of|off), infront [of|off], in front to, ahead of
  behind: behind [of], in back of, beyond
  left_of: left of
  right_of: right of
  place_of: in [the] place of, (to|in|into|on|at) the (old|former|original|previous) <spot> of
  under: under, underneath, beneath, from (under|underneath|beneath)
  below: below
  between: "[halfway|half way|midway|in the (middle|center|centre)] (between|in between|inbetween),
    (to|in|into) the (empty|open) hole between"
  amid: among, amongst, amid, amidst, surrounded [on all sides] by, in the midst of
  around: around, surrounding, surround~, on (either|both|each) side~ of
  apart_from: (away|far|far away|separated|separate|isolated|set apart|well away) from
  from: from, out of, off [of], (out|off|down) from, from (inside [of]|within|on top of|off [of]|out of)
  along: along
  other: through, across [from], outside [of], opposite [of|to|from], past, via, facing,
    (diagonal|diagonally|parallel|perpendicular|kitty corner) (to|from|with), in line with, (aligned|lined up|level) with
MOTION: to, into, onto, on to, in to, ->, =>, →, @, over to, up to, in [the] place of,
  (to|in|into|on|at) the (old|former|original|previous) <spot> of
EXIT: out of, off [of], (out|off|down) from, from (inside [of]|within|on top of|off [of]|out of)
NEAREST:
  nearest: nearest, closest, nearer, closer
  farthest: farthest, furthest, most distant, (farthest|furthest) (away|out), farther, further
THAN: than
UTMOST: all the way [over], as far as possible, (far|very|extreme|furthest|farthest) (left|right) [hand], [the] most
DIRECTION:
  left: leftward~, from right to left, right to left
  right: rightward~, from left to right, left to right
  front: closer, forward~, downward~, frontward~, to the south
  back: backward~, upward~, to the north
SLIGHT:
  none: (so|so that|that|until|make sure|making sure) (they|their sides|their edges|the sides|the edges) (touch|are touching) [each other],
    (touching|aligning) and (touching|aligning) each other, with (no gap|their sides touching|the edges touching)
  "": (leaving|with) a (slight|small|little) (gap|space) [between them|in between], slightly, a (little|bit|little bit|tad|touch|tiny bit|hair|smidge), little bit, a short (way|distance),
    (a few|several) (inches|cm|centimeters|centimetres|mm)
UNIT: {0.001: "mm, millimeter~, millimetre~", 0.01: "cm~, centimeter~, centimetre~", 1: "m, meter~, metre~",
  0.0254: 'inch, inches, "', 0.3048: "foot, feet"}
ANGLE: {1: "degree~, deg, °", 57.29577951: "rad, radian~"}
TURN: {90: "(a|one) quarter [of a] turn, quarter turn, a right angle", 180: "half a turn, [a] half turn, half way round",
  270: three quarters of a turn, 45: an eighth of a turn}
SPIN: {-1: "clockwise, clock wise, cw", 1: "counterclockwise, anticlockwise, (counter|anti) clockwise, ccw"}
MANNER:
  colour: (by|according to|based on) [their|its|the] <hue>, (one|a) <hue> (per|in each|to each|on each) (bin|tray|mat|card)
  kind: (by|according to|based on) [their|its|the] <kind>, (of|with) the same <kind>,
    (one|a) <kind> (per|in each|to each|on each) (bin|tray|mat|card)
  shape: (by|according to|based on) [their|its|the] (shape~|form), (of|with) the same shape
  size: (by|according to|in order of) [their|decreasing|descending] (size|height), in (size|descending|decreasing) order,
    [in order] [from] [the] <big> to [the] <small>, [with|starting with] [the] <big> [one] <lowest>,
    [with] [the] <small> [one] <highest>
  inverted: (by|in order of) (rising|increasing|ascending) (size|height), in (ascending|increasing) order,
    [in order] [from] [the] <small> to [the] <big>, [with|starting with] [the] <small> [one] <lowest>,
    [with] [the] <big> [one] <highest>
  upwards: in (that|this|the following) order, [from] bottom to top, from [the] bottom (up|upwards|to the top)
  downwards: from [the] top (to [the] bottom|down), top to bottom
  groups: (in|into) [separate|two|three|four] (groups|piles|clusters|heaps)
  stacks: (in|into) [separate|two|three|four] (stacks|towers)
  tower: (in|into|as|to <build>) (a|one) [single|tall|neat] <tower>, (on top of|on|onto|upon) (each other|one another),
    one (on top of|on|upon) (the other|another)
  row: (in|into|as|to <build>) (a|one) [single|straight|neat] <line>, side by side, in line
  together: together, (next to|beside|near|close to|with) (each other|one another), close together,
    (grouped|clustered|bunched) together
LAYER:
  bottom: (at|on) [the] (bottom|base), as the base, first, lowest, underneath
  middle: in the middle, next, second, in between
  top: (at|on) [the] [very] top, last, highest
  start: (starting|beginning) with
SPATIAL: outer, inner, outside, diagonal, diagonally, (triangle|circle|ring|diamond|arc) of, aligned, arranged, parallel, perpendicular, count, counting,
    start, starting, direction, distance, apart, away, straight line, vertically, horizontally, sideways,
    spaces, neighbor~, neighbour~, forming, forms

SIDE:
  left: left [hand|most], leftmost, lefthand, (far|very|extreme|furthest|farthest) left [hand], west,
    (leftmost|left most) position, most left
  right: right [hand|most], rightmost, righthand, (far|very|extreme|furthest|farthest) right [hand], east,
    (rightmost|right most) position, most right
  top: top [most], topmost, upper, uppermost, very top, highest up
  bottom: bottom [most], bottommost, lower, lowermost, very bottom, lowest down
  front: front [most], frontmost, foreground, south
  back: back [most], backmost, (furthest|farthest) back, rear, rearmost, background, north
  middle: middle [most], mid, center, centre, central, centermost, dead (center|centre),
    most (central|centered|centred), middlemost, (middle|center|centre|central) most [position]
SIDE_NOUN: {side: "side, face, half, part, portion, area, section, region, quadrant", edge: "edge, end, border, rim",
  corner: corner, row: "row, column"}
SPOT: {"": <room>, free: (empty|open|free|clear|vacant|unoccupied|available) <room>}
DEPTH: {front: "near, nearest, closest, nearer, closer", back: "far, farthest, furthest, farther, further"}
EXTREME:
  least: smallest, smaller, small, little, tiny, tiniest, lowest, least, minimum, min, lesser, lower (number|value|digit)
  most: largest, larger, large, biggest, bigger, big, greatest, greater, highest, higher, maximum, max
  outer: far
  shortest: shortest, shorter
  tallest: tallest, taller
ORDINAL: {1: "first, 1st", 2: "second, 2nd", 3: "third, 3rd", 4: "fourth, 4th", 5: "fifth, 5th", 6: "sixth, 6th",
  7: "seventh, 7th", 8: "eighth, 8th", 9: "ninth, 9th", 10: "tenth, 10th", -1: "last, latter"}
STATE:
  empty: empty, vacant, unoccupied, free, (with|has) nothing (in|on|inside) [it]
  occupied: occupied, non empty, (with|has) (something|things|stuff) (in|on|inside) it
  upright: upright, standing [up|upright], vertical
  lying: lying [down|flat], fallen [over], toppled, (tipped|knocked) over, on its side
  alone: alone, all alone, lone, [most] isolated, solitary, [all|off] by (itself|themselves), on (its|their) own,
    (with|has) nothing (near|next to|around|beside) it, (without [a|any]|with no|has no) (neighbor~|neighbour~)
ADJECTIVE: wooden, metal, metallic, plastic, steel, ceramic, transparent, see through, translucent, opaque,
  shiny, glossy, matte, dull, rusty, dirty, clean, clear, old, new, broken, open, soft, fluffy, furry, smooth,
  rough, round, square, rectangular, triangular, hexagonal, oval, flat, thin, thick, long, short, tall, wide,
  narrow, heavy, hollow, solid, golden, gold, silver, spotty, stripy, plain, blank, wet, hot, cold, ripe,
  defective, faulty, bad, good, bent, full, torn, spare, loose, colorful, colourful, beige, tan, in (the|my|your) way
UNCHECKED: outer, inner, outermost, innermost, neighbouring, neighboring, (second|third) [to|from] last,
  next to last, penultimate, (by|from) (its|the) handle, by (its|the) (rim|neck|stem|lip|brim|spout|strap),
  by its (edge|end|side~|top|base|tip|corner), at an angle, in your hand~, (inner|outer) most,
  in a (triangle|triangular|diamond|square) (shape|formation|pattern)
SHADE: dark, light, bright, pale, deep
MATCHING:
  "": matching, corresponding, (same|matching|corresponding) (colour|color|coloured|colored), <hue> (matching|matched)
  sorted: separate, different, respective, correct, proper, appropriate
REST: other, others, remaining, else, rest, remainder, leftover, opposite, everything else, other half,
  (everything|anything|whatever is) (left|remaining|that is left|that remains)
COLOUR: {red: "red, crimson, scarlet, reddish", orange: orange, yellow: "yellow, yellowish",
  green: "green, greenish", blue: "blue, navy [blue], bluish", cyan: "cyan, turquoise, teal",
  purple: "purple, violet", pink: "pink, magenta", brown: brown, black: black, white: white, grey: "grey, gray"}
FORM:
  cube: cube~
  block: block~, cuboid~
  box: box, boxes
  ball: ball~, sphere~, orb
  cylinder: cylinder~
  can: can~, tin~, tin can, tube
  container: bin~, container~, tray~, basket~, tub~, crate~, tote~, trash, (trash|garbage) can,
    (trash|rubbish) bin, dustbin
CARD: card~, picture, image, photo, photograph, drawing, icon, emoji, tile, symbol, pic, illustration, flashcard
ALPHABET: (in|of) the alphabet
TABLE: table, desk, tabletop, desktop, workbench, bench, benchtop, counter, countertop, worktop, worktable,
  surface, workspace, workstation, (table|counter|desk|bench|work|stove) top, work (area|space), island,
  stove, stovetop, cooktop
HERE: (in front of|before) (you|me), in the (middle|center|centre|corner) of the room,
  (in|of) the [living|dining] (room|kitchen|bedroom|bathroom|office|lab)
SUPPORT:
  furniture: shelf, shelves, dresser, cabinet, sofa, couch, bed, chair, armchair, ottoman, nightstand, stool,
    floor, ground, stand, rack, sideboard, cart, bookshelf, drawer, sink, fridge, microwave, cupboard,
    refrigerator, freezer, oven, dishwasher, toilet, bathtub, ledge, windowsill, bookcase, loveseat
  flat: tray~, plate~, board~, mat~, pad~, cloth, towel, napkin, sheet, pallet, burner, scale, dish
  vessel: bowl~, cup~, mug~, pot~, pan~, saucepan, jar~, bag~, bucket~, glass, box, boxes, holder, kit~
STACK: stack~, tower~, pile~
MAT: mat~, pad~, placemat~, place mat
GROUP: group, cluster, row, line, column, pair, bunch, clump, trio, set, grouping, formation, couple,
  rows, columns, clusters
THING:
  "": thing~, object~, thingy, name, stuff, shapes, everything [else], contents, others, rest, remainder,
    (everything|anything|whatever is) (left|remaining|that is left|that remains)
  raised: part~, piece~, item~, component~
  one: one~, other half
  any: something, anything
MARKED: colored, coloured, printed, written, drawn, shaped
PERSON: person, man, woman, lady, guy, boy, girl, child, kid, gentleman, someone, somebody, anyone, face
PLURAL: cubes, blocks, boxes, balls, spheres, cylinders, cans, tins, things, objects, items, ones, parts,
  pieces, components, cuboids, bins, containers, trays, baskets, tubs, crates, totes, stacks, towers, piles,
  mats, pads, stuff, shapes, contents, others, rest, remainder, other half,
  (everything|anything|whatever is) (left|remaining|that is left|that remains)
TYPO_FOR: {"on": "no, om, pn, one", to: "too, 2, two, tp, ti", in: "im, un", and: "on, an, n",
  the: "te, th, da, tha, tje, tge, thw, thr, rhe, yhe"}

RAISED: {square: "squared, ²", cube: "cubed, ³", double: doubled, triple: tripled, half: halved}
COMBINE:
  sum: sum of, total of, adding, addition of, add [up]
  product: product of, multiplying, multiply
  difference: difference (of|between)
  quotient: quotient of, dividing, ratio of, divide
  subtracting: subtracting, subtract
  mean: average of, mean of
  least: (smaller|smallest|lower|lowest|lesser|minimum) of
  most: (larger|largest|bigger|biggest|greater|greatest|higher|highest|maximum) of
PROPERTY: {even: even, odd: odd, prime: prime, 1 digit: "single digit, one digit, 1 digit",
  2 digits: "double digit, two digit~, 2 digit~",
  3 digits: "triple digit, three digit~, 3 digit~"}
COMPARE:
  ">": greater than, larger than, bigger than, higher than, more than, >
  "<": less than, smaller than, lower than, fewer than, <
  "=": equal to, equals, equal, =
  multiple: divisible by, multiple of
NUMERAL: "number, digit, numeral, value, numbered, integer, #, lower (number|value|digit)"
LETTER:
  "": letter, capital, capital letter, character, uppercase, upper case, lowercase, lower case
  aeiou: vowel
  bcdfghjklmnpqrstvwxyz: consonant
LETTER_STEP:
  1: letter after, letter right after, letter just after, letter that comes after, letter following,
    letter which comes after, letter that comes right after, letter that follows, next letter after
  -1: letter before, letter right before, letter just before, letter that comes before,
    letter which comes before, letter that comes right before, letter preceding, letter that precedes
CATEGORY: shape, sign, logo, brand, company, app, mark, emblem, label, figure, figurine, model, toy,
  piece, slice, mat, pad, spot, sheet, paper, square, creature, machine, instrument, character,
  cartoon, head, print, pattern, design, outline, package, pack, product, store, shop, website,
  thingie, first aid, (credit|debit|bank|business|memory) card, part~, pieces,
  back (scratcher|brush|massager|pack), top hat, (centre|center) punch, bottom bracket
NUMBER: {0: zero, 1: one, 2: "two, a couple [of]", 3: three, 4: four, 5: five, 6: six, 7: seven, 8: eight, 9: nine,
  10: ten, 11: eleven, 12: "twelve, [a] dozen", 13: thirteen, 14: fourteen, 15: fifteen, 16: sixteen,
  17: seventeen, 18: eighteen, 19: nineteen, 20: twenty, 30: thirty, 40: forty, 50: fifty,
  60: sixty, 70: seventy, 80: eighty, 90: ninety, 100: "[a] hundred", 1000: "[a] thousand"}
PLUS: plus, +, added to, increased by
MINUS: minus, -, less, reduced by, take away, decreased by, negative
TIMES: times, x, *, ×, ·, multiplied by, multiplied with, times as much as, lots of
DIVIDE: divided by, /, ÷, over
POWER: to the power of, to the power, raised to, raised to the power of, ^, **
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
RESULT: answer of, answer to, answer for, result of, solution of, solution to, value of, outcome of,
  what you get by, what you get from, what you get when you, what you get if you,
  number you get by, number you get from, number you get when you, number you get if you,
  number that you get when you, result when you, answer when you, result you get when you,
  answer you get when you, correct answer to, right answer to, correct result of
