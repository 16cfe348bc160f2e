# The wording of the generated calls that an assistant learns from. It is model-written.
# In a list, ` | ` parts the phrases, and (a/b) stands for either word.
# {v} is a value, {s} a word for its column, {thing} one for a row, and {x} what a turn is about.
opener: >-
  ok | okay | well | um | uh | so | right | alright | hmm | oh | great | cool | and | also | now | sorry | please | yeah | fine | thanks, | hi | hello | hey | good morning | hi there,
closer: >-
  please | thanks | thank you | if possible | if you can | pls | then | maybe | i think | for me | for us | would be (great/good/nice/fine/perfect/best/ideal) | i guess | too | as well
thing: >-
  one | place | option | thing | spot | item | session | class | restaurant | something | anything | somewhere | stuff
search: >-
  {x} | {x} | a {x} | i (want/need/would like/fancy/prefer) (a/some/the/an) {x} | i'd (like/love/prefer) (a/some) {x} | i'm (looking for/after/interested in/searching for/hoping for) (a/some) {x} |
  (looking/searching) for (a/some) {x} | (do you have/have you got/is there/are there/got/do you offer/do you do/do you know) (a/any) {x} |
  (can/could/would) you (find/recommend/suggest/show/get/give) me (a/some) {x} | (find/show/give/get) me (a/the) {x} | (any/some) {x} |
  (can/could/may) i (get/have/book/try) a {x} | (i/we) (want/need/would like) to (find/book/try/do/take/join/eat/see/buy/rent/visit/go to) (a/some) {x} |
  what {x} (do you have/is there/are there/can you offer) | (help me find/i need help finding/i'm trying to find) a {x} | we (are looking for/want/need) a {x} |
  (my/a) (friend/wife/husband/son/daughter/mum/colleague/boss) (wants/needs/likes/would like) a {x} | i was (wondering if you have/thinking of/hoping to find) a {x} |
  (is there/do you have) (anything/something) {x} | it (should/must/has to/needs to) be {x} | (ideally/preferably/just/only) {x} | i (like/love/enjoy) {x} |
  i'm in the mood for {x} | (where/when) can i (find/get/do) {x} | (what's/what is) (on/available/there) {x} | (need/want) {x} | (recommend/suggest/search for/search) {x}
answer: >-
  {x} | {x} | {x} | the {x} | (i'd like/i want/i prefer/i'd prefer/let's do/let's go with/let's try/i'll take/make it/go with/i'd say/probably/maybe/just) {x} |
  {x} (is fine/sounds good/works/works for me/suits me/is best/would do/it is) | (i said/i told you) {x} | (i am/i'm/i'm a/we are) {x} | (i can only do/i'm free/i can do) {x}
change: >-
  (how/what) about {x} | (how/what) about {x} (instead/then) | {x} (instead/then) | actually {x} | actually, (i want/i'd prefer/make it/make that/let's do/i meant) {x} |
  (i changed my mind/on second thought/wait/no wait/sorry/scratch that/never mind/forget that), {x} | (change/switch) (it/that) to {x} | (can we/let's/could you) (try/do/look at/switch to) {x} |
  (i'd rather have/i would rather do/i meant) {x} | (do you have/is there/are there) (anything/any/something/one) {x} (instead/then/though) | (then/in that case) {x} | (try/and) {x} | any {x} (then/instead) | (anything/something) {x}
correct: >-
  {x}, not {old} | not {old}, {x} | {x} (instead of/rather than) {old} | (instead of/rather than/forget/forget about) {old}, (i want/let's do/how about/give me) {x} |
  i (don't want/didn't say/can't do/don't like) {old}, i (want/said/need) {x} | (change/switch) (from/it from) {old} to {x} | {old} (doesn't work/is no good/won't do), (how about/try/what about) {x} | no, not {old}, i (said/meant) {x}
modifier: >-
  {v} | {v} | {v} | {v} {s} | {s} {v} | (with/for/in/at/on/by/of/from) {v} | (with/for/in/at/on) (the/a) {v} {s} | (where/if) the {s} is {v} | (that is/that's/which is/that has/that does) {v} | {s} (is/should be/:) {v} | (with/of) {s} {v} | for {v}
with_slot: >-
  {v} {s} | {v}-{s} | {v} {s} | with {v} {s} | {s} {v} | with (a/the) {s} (of/at) {v} | where the {s} is {v} | that has {v} {s} | {s} (is/should be/:) {v}
flag: >-
  {s} | with {s} | with {s} | (that has/that is/that allows/that takes/which offers/having/for) {s} | (and/but) it (must have/needs/should have/has to be/must allow) {s} | {s} (included/available/allowed/friendly) |
  where {s} (is/are) (allowed/included/ok/available/welcome) | and (we/i) (need/want/have a/are bringing a/will bring my) {s}
no_flag: >-
  no {s} | without {s} | (with no/and no/not/non/but no) {s} | that (doesn't have/doesn't allow/isn't/has no/does not take) {s} | where {s} (isn't/aren't/is not/are not) (allowed/included) | and (we/i) don't want {s} | {s} free
modifiers:
  day: (on/for) {v} | on (a/the) {v} | (this/next/every) {v} | {v}
  time: (at/around/for/about) {v} | (starting/that starts/leaving) at {v} | {v} | in the {v}
  area: (in/near/around) (the/a) {v} | in {v} | (in/near) {v} | in the {v} (part of town/area/of town/side/of the city) | (close to/located in/based in) {v} | {v}
  person: (with/by/from) {v} | (taught/led/run/written/directed/given) by {v} | {v} | that {v} (teaches/runs/wrote/does)
  price: for {v} (pounds/dollars/euros/quid/bucks) | {v} (pounds/dollars/euros) | (that costs/costing/priced/priced at/for) {v} | {v} (a month/per month/a night/per night)
  duration: (lasting/that lasts/that takes/of) {v} (minutes/mins/hours/days/nights) | {v} (minutes/mins/min/hours) | {v} minutes long
  food: (serving/that serves) {v} food | {v} (food/cuisine/restaurant)
  level: for (a/an) {v} | (for/suitable for/aimed at) {v} | at {v} level
  rating: (rated/with) {v} | {v} (star/stars)
  origin: (from/leaving from/leaving/out of/departing from/starting in) {v}
  destination: (to/going to/for/arriving in/into) {v}
  year: (from/in/made in/published in) {v}
name: >-
  {v} | (tell me about/what about/how about/i want/i'd like/i'm looking for/do you have/do you know/show me/i'll take/let's go with/i'm interested in/can you find) {v} |
  (the one/something/a place) called {v} | (what can you tell me about/what do you know about/more about/info on/information about) {v} | is {v} available
any: >-
  any | any (is fine/will do/of them/one/works/of these is ok/of the above/you like/at all) | (i'll take/i'm ok with/i'm fine with/give me) (any/anything/whatever/either/any one) | (whatever/whichever/anything) (is available/is best/you suggest/you like/you think) | anything | anything (is fine/will do/works/goes) | (i don't/don't/i do not/i don't really) (care/mind) | (it doesn't/doesn't/it does not/does not) matter |
  no preference | i have no preference | whatever | whichever | either | either (is fine/one/way/works) | anywhere | whenever | anyone | anytime | you (choose/pick/decide) | surprise me | not (fussy/picky/important/sure/bothered) |
  i'm (easy/flexible/open to anything/not sure) | i don't know | no idea | up to you | all (are fine/of them/good) | skip | any {s} | any {s} is fine | makes no difference
any_of: >-
  any {s} | any {s} (is fine/will do/works/is ok) | (in/on/at/with) any {s} | (i'm not/not) (bothered/worried/picky/fussy) (about the/about/by the) {s} | (i'm open to/i'll take/i'm fine with) any {s} | (i don't/don't) (care/mind) (about the/which/what/about/the) {s} | (the/a) {s} (doesn't matter/is not important/isn't important/can be anything) |
  (forget/forget about/ignore/drop/never mind) the {s} | (regardless of/no matter the/whatever/whichever) {s} | no preference (on/for/about) {s} | (how/what) about any {s}
any_of_kind: {area: anywhere | anywhere (is fine/in town) | (i don't/don't) (care/mind) where, time: anytime | whenever | (i don't/don't) (care/mind) when, person: anyone | with anybody}
request: >-
  {x} | {x}? | the {x} | (what's/what is/whats/what are) (the/its/their) {x} | (can/could/may) i (have/get/know) (the/its/their) {x} | (can/could/would) you (tell/give/send) me (the/its/their) {x} |
  (tell/give/show) me (the/its/their) {x} | (i need/i'd like/i want/i would like to know/i want to know) (the/its/their) {x} | (do you have/do you know/have you got) (the/a/its/their) {x} |
  (and/what about/how about) (the/its) {x} | (what/which) {x} (is it/is that/is it in/is it on/does it have/do they have/is it for) | (what's/what is) the {x} (of/for) (it/that/that one/this one/the {thing}) | (what/which) {x} | does it have (a/an) {x} | what was the {x} again | any (idea/clue) what the {x} is | (any idea about/any idea on/any info on/any chance of/do you have any information on/do you mind giving me/i don't know) the {x} | (i was wondering/not sure) what the {x} is
request_of: >-
  (what's/what is/tell me/give me/i need/can i have) the {x} (of/for) {v} | {x} (of/for) {v} | {v} {x} | what {x} is {v}
request_flag: >-
  (does it/do they/does that one) (have/allow/offer/come with) {s} | (is it/is there/are there/is that) {s} | (what/how) about {s} there | (is/are) {s} (allowed/included/available) | has it got {s} | is (the/my/a) {s} (ok/allowed/fine) (there/then) | can (i/we) (bring/take/get/use) (my/a/the/our) {s}
request_number: how many {s} | how many {s} (does it have/are there/has it got/is it)
requests:
  name: (what's/what is) (it/that one/the {thing}) called | which one is (it/that) | what's its name
  phone: how (can/do) i (call/phone/ring/reach/contact) (them/it) | what number (do/can/should) i (call/ring) | who (do/can/should) i (call/ring/contact) | (can i/i want to) call them
  email: how (can/do) i (email/write to) them
  website: (are they/is it) online
  address: where (is it/are they/is that/is it located/exactly is it/can i find it/is this place/is the {thing}) | where's (that/it) | where | how do i (get there/find it)
  description: tell me more | tell me more about it | (more/any) (details/information/info) | what's it (like/about) | (describe/can you describe) it
  hours: when (is it/are they) open | (when/what time) (does it/do they) (open/close)
  price: how much | how much (is it/is that/does it cost/does that cost/do they charge/would it be/will i pay/for that/is the {thing}/are they) | what does (it/that) cost | how (expensive/cheap/pricey) is it | what do i (pay/owe)
  duration: how long | how long (is it/is that/does it last/does it take/does it run/is the {thing}) | how many (minutes/hours) is it
  day: when (is it/is that/does it run/does it take place/is it on/is the {thing}) | when
  time: when (is it/is that/does it start/does it begin/does it leave/is the {thing}) | when (can/do) (i/we) (arrive/get there/come) | what time (does it start/does it begin/does it leave/is it at) | when | at what time
  area: (which/what) part of (town/the city/the country) is it in | where (is it/is that/is it located/in town is it/are they) | where's (that/it) | where | whereabouts is it
  room: where (is it/is that/is it held/does it take place/do i go/is the {thing}) | which (shop/store/building/{s}) is it (in/at) | where's (that/it) | where
  person: who (teaches/runs/leads/takes/gives/wrote/directed/made) (it/that/the {thing}) | (who is/who's) (teaching/running/leading) it | who is (the {s}/it by/it with) | who | who's the {s}
  level: how (hard/difficult/easy/intense/tough) is it | who is it (for/aimed at)
  rating: (how good is it/is it any good/how is it rated/how many stars does it have)
  food: what do they (serve/cook) | what (food/kind of food/type of food) (do they/does it) serve
  size: how (big/large) is it | how many people (fit/can it take)
  age: how old is (it/he/she)
  year: when (was it made/was it published/did it come out/was it released) | how old is it
  brand: who makes it
  type: what (kind/type/sort) (is it/of {thing} is it) | what is it
  origin: where does it (leave/start/depart) from
  destination: where does it (go/go to/arrive)
confirm: is (it/that/that one/this/the {thing}) {x} | (are they/does it have/has it got/does it come with/do they have/do they serve/does it run) {x} | (it's/that's/so it is) {x}, right | is it (really/still/definitely) {x}
deny: >-
  not {v} | (anything/something/any {s}/in any {s}) (but/except/other than/apart from) {v} | (no/no,/but/and) (i said/it's/just) not {v} | i (don't/do not) (want/like) {v} | no {v} | i (hate/can't do/can't stand/dislike) {v} | {v} (doesn't work/is no good/won't work) for me | (just/please) not {v} | (i'd like to/i want to/let's/please) (avoid/skip/leave out/exclude) {v} | (i'd rather not have/i'm not keen on/i'm not a fan of/it can't be/i'm tired of) {v} | without {v}
acts:
  affirm: yes | yes | yeah | yep | yup | sure | correct | right | that's (right/correct/it) | yes please | exactly | yes (it is/i do/that's right) | of course | absolutely | uh huh | y | definitely | ok yes
  negate: no | no | nope | nah | no thanks | no thank you | not really | that's (wrong/not right/not it) | wrong | no i (don't/didn't) | not that | n | not at all | no way
  ack: ok | okay | alright | (great/good/cool/nice/perfect/fine/lovely/awesome/excellent) | (that/it) sounds (good/great/perfect/nice/fine) | i see | got it | sounds good | (that works/that will do/that's fine/that's great) | i'll take (it/that one) | hmm | i like that
  thankyou: thanks | thank you | thanks (a lot/so much) | thank you (very much/so much) | cheers | (great/ok/perfect/cool), (thanks/thank you) | thx | ty | much appreciated | thanks for (that/the help/your help)
  bye: >-
    bye | goodbye | good bye | bye bye | (thanks/thank you/ok/great/cheers/no/no thanks/perfect), (bye/goodbye/that's all/that's it/that is all/that's everything) | see (you/ya/you later) | that's (all/it/everything) |
    that's all (i need/i needed/for now/for today/thanks) | (i'm/i am/we're) (done/all set/finished/good now) | nothing (else/more) | have a (nice/good/great) (day/evening/one) | (i have to/gotta/i must) go | good night | quit | exit | stop | end the call |
    thanks for (your/the) help, (bye/goodbye) | (ciao/later/take care) | no, (nothing else/i'm good/that will be all) | that will be all | that's all, (thanks/thank you)
  hello: hi | hello | hey | (hi/hello/hey) there | good (morning/afternoon/evening) | howdy | hi, (i need some help/can you help me/how are you) | i'm looking for (a/some) {thing} | i (want/need) (a/to find a/to book a) {thing} | (can you/please) (find/recommend) me a {thing}
  help: help | what can you do | how does this work | what can i (ask/say) | i need help | i don't understand | can you help me | what do you (do/know)
  repeat: (sorry/pardon/what/huh/come again/excuse me)? | (can/could) you (repeat/say) that (again/please) | (say that again/repeat that/repeat/once more) | i didn't (hear/catch/get) that | what did you say | (one more time/again please/say it once more)
  restart: (start/let's start/can we start/i want to start) (over/again/from scratch) | restart | reset | new search | (forget/clear) (everything/all that/all of that) | begin again | (go back to/take me to/from) the (beginning/top) | (let's/can we) (begin again/start afresh/try again from the start)
  reqalts: >-
    (anything/something/what) else | (is there/do you have/have you got/can you suggest/can i have) (anything else/another/another one/something else/any others/an alternative/a different one/other options/any more) | another (one/{thing}/option) | next | next one | (what's/what about/and) the other one |
    (show/give/find) me (another/another one/a different one/something else/more/something different) | (any/what) (other/more) (options/ones/suggestions/{thing}) | (i don't like/i don't want/not) that one | any alternatives | what else (is there/do you have/have you got) |
    (i've been there/i've tried that/i know that one), (anything else/another one) | (how/what) about (another/a different) (one/{thing}) | is that the only one | (are there/any) other (choices/possibilities/ideas) | not that, something else
  reqall: >-
    (what/which) (options/ones/{thing}) (do you have/are there/are available) | (list/show me/tell me) (them all/all of them/the options/everything/all options/the list/all {thing}) | what are (my/the) (options/choices) | what (do you have/have you got/is available/do you offer) | how many are there
  other: >-
    what's the weather (like/today/going to be tomorrow) | (tell me/do you know) a (joke/story/secret) | (who/what) are you | are you (a robot/human/real/an ai/there) | how (are you/old are you/is your day/is it going) | what's your (name/favourite colour/favourite film) |
    who (won the game last night/is the president/made you/will win the election) | what is (the capital of france/the meaning of life/two plus two/love/the news) | (i love/i hate/i miss) (you/my job/my cat/this song/rainy days) | my (dog/car/phone/computer/sister) (is sick/broke down/died/is very old) |
    (can you/please) (sing a song/play some music/call me a taxi/order a pizza/set an alarm/write a poem/do my homework/speak french/book me a flight) | it's (raining/so hot/freezing/a lovely day/my birthday) today | (do you like/have you seen/did you watch) (football/that film/the match/the news) |
    (hold on/wait/one moment), (someone is at the door/let me think/my phone is ringing) | i'm (so tired/bored/just testing/talking to someone else) | (you are/this is) (stupid/useless/funny/slow) | how do i (fix my bike/lose weight/reset my password/cancel my account/get a refund) |
    (i want to/can i) (speak to a human/make a complaint/talk to a manager) | what's the time (now/in tokyo) | (lol/haha/oops/test/blah blah) | why is the sky blue | where (are you/do you live/am i) | by the way, (i like your voice/nice weather we're having) | (what/which) (day/year) is it today | i had a (long/great/terrible) (day/week/weekend)
  request-other: >-
    (does it/do they) (have/offer/allow/take) (wifi/parking/a garden/dogs/cards/showers/a discount/a dress code/lockers/reservations/delivery) | is (it/there) (busy/crowded/noisy/safe/a waiting list/a car park/a lift) | (what should i/do i need to) (bring/wear/book) |
    (can i/can you/please) (book it/reserve it/pay by card/bring a friend/sign me up/make a booking/cancel) | how (far is it/busy is it/popular is it)
