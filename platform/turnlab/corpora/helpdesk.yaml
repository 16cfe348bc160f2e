# The phrases of the synthetic help-desk corpus. A language model wrote and labelled all of them.
# {name} stands for a value below: a concept in a user's turn, a placeholder in a template.
values:
  device: [laptop, printer, phone, monitor, router, tablet, docking station, headset]
  fault: [won't start, keeps freezing, is very slow, has no connection, makes a strange noise,
          shows an error, keeps restarting]
  office: [Leeds, Bilbao, Lyon, Turin, Graz, Porto]
  day: [Monday, Tuesday, Wednesday, Thursday, Friday]
  ticket: ["4411", "2087", "7350", "9126", "5804", "3692", "6178", "1549"]

# Each move has an act, ways to say it and perhaps a concept that has no span.
user:
  greet: {act: greet, say: ["Hello,", "Hi,", "Good morning.", "Hi there.", "Yes, hello,", "Hello."]}
  report:
    act: report
    say: ["my {device} {fault}.", "the {device} on my desk {fault} again.",
          "I have a {device} that {fault}.", "since yesterday our {device} {fault}.",
          "I'm calling because my {device} {fault}.", "um, the new {device} {fault}."]
  plead:
    act: request
    say: ["Can you help?", "Could someone look at it?", "Please send someone.",
          "I need it fixed soon.", "Can you open a ticket?"]
  ask_status:
    act: question
    concept: request-status
    say: ["is there any news on ticket {ticket}?", "what happened to ticket {ticket}?",
          "has anyone looked at ticket {ticket} yet?"]
  office:
    act: answer
    say: ["I'm in {office}.", "the {office} office.", "{office}.", "in {office}, second floor."]
  day:
    act: answer
    say: ["{day}, please.", "{day} would be best.", "I'm in on {day}.", "any time on {day}."]
  tried:
    act: answer
    say: ["I tried that twice.", "it made no difference.", "that didn't help.",
          "it's still the same."]
  accept: {act: accept, concept: affirm, say: ["Yes,", "Yes.", "That's right.", "Okay,", "Sure,"]}
  reject: {act: reject, concept: negate, say: ["No,", "No.", "No, sorry,", "Not quite,"]}
  ask_time:
    act: question
    concept: request-duration
    say: ["how long will it take?", "will it take long?", "is it a long job?"]
  thank: {act: thank, concept: thanks, say: ["Thanks.", "Thank you.", "Great, thanks,", "Okay, thanks."]}
  close: {act: close, concept: bye, say: ["Bye.", "Goodbye.", "that's all.", "See you."]}

system:
  greet: {act: greet, say: ["Hello, this is the help desk.", "Help desk, good morning."]}
  offer: {act: question, say: ["How can I help?", "What can I do for you?"]}
  regret: {act: apologise, say: ["Sorry to hear that.", "I'm sorry about your {device}."]}
  ask_restart: {act: question, say: ["Have you tried restarting it?", "Did you turn it off and on?"]}
  ask_office: {act: question, say: ["Which office are you in?", "Where are you based?"]}
  confirm_office: {act: confirm, say: ["So you are in {office}?", "{office}, is that right?"]}
  opened: {act: inform, say: ["Ticket {ticket} is open.", "I have opened ticket {ticket}."]}
  status:
    act: inform
    say: ["Ticket {ticket} is waiting for a visit.", "The part for ticket {ticket} has arrived."]
  ask_day: {act: question, say: ["Which day suits you?", "When can a technician come?"]}
  booked: {act: inform, say: ["A technician will come on {day}.", "You are booked for {day}."]}
  duration: {act: inform, say: ["It usually takes an hour.", "About an hour."]}
  anything_else: {act: question, say: ["Anything else?", "Can I help with anything else?"]}
  close: {act: close, say: ["Goodbye.", "Thanks for calling."]}

# What the simulated recogniser hears in place of a word.
confusions:
  laptop: lap top
  printer: sprinter
  router: root her
  phone: foam
  tablet: table it
  headset: head said
  leeds: leads
  bilbao: bill bow
  lyon: lion
  turin: touring
  graz: grass
  porto: port oh
  monday: one day
  tuesday: choose day
  ticket: take it
  slow: low
  "no": know
  bye: buy

# With the option difficulty=hard, callers also say these, many of which fit several acts.
hard:
  fillers: [um, uh, well, like, you know, I mean, so, right, okay]
  synonyms:
    laptop: [notebook, computer]
    printer: [copier]
    phone: [mobile, handset]
    monitor: [screen, display]
    router: [wifi box]
    docking station: [dock]
    headset: [headphones]
    won't start: [is dead, doesn't turn on]
    keeps freezing: [hangs, locks up]
    is very slow: [takes ages, crawls]
    has no connection: [is offline, can't connect]
    makes a strange noise: [buzzes, rattles]
    shows an error: [gives a warning]
    keeps restarting: [reboots]
  say:
    greet: [yes hi, morning, hello yes, is that the help desk]
    report: ["the {device} {fault} since Monday", "it's the {device} it {fault}",
             "I'm on the phone about a {device} that {fault}", "can you believe my {device} {fault}",
             "the {device} we got from Lyon {fault}", "yes my {device} {fault} and no idea why"]
    plead: [is there anyone who can come, I need it today, will you look at it please,
            it would be great if someone came, any time someone can come please]
    ask_status: ["I'm calling about ticket {ticket}", "{ticket} any news", "it's still ticket {ticket}",
                 "I opened {ticket} on Friday what happened"]
    office: ["{office} today", "it's {office}", "I moved from Porto to {office}", "that's {office}",
             "I have a desk in {office}"]
    day: ["{day} is okay", "would {day} be possible", "I'm away on Monday so {day}", "{day} thanks",
          "can someone come on {day}", "no idea {day} maybe"]
    tried: [no luck, I did that, that's all I tried, it's no better, thanks to that it's worse]
    accept: [right, okay, great, no problem, I did, that's it]
    reject: [sorry, not really, that's not right, no thanks, I'm okay]
    ask_time: [it won't take long will it, any idea how long, I need to know how long, an hour or so]
    thank: [great, that's great, cheers, okay good, you're a help]
    close: [that's it, okay then, see you on Friday, good morning, cheers]
