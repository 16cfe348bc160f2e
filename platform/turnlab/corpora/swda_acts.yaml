# SWBD-DAMSL's 42 acts, in plain words.
sd: statement
b: backchannel
sv: opinion
aa: agreement
"%": abandoned or unclear
ba: appreciation
qy: yes-no question
x: non-verbal
ny: yes answer
fc: closing
qw: wh-question
nn: no answer
bk: acknowledged answer
h: hedge
qy^d: declarative yes-no question
fo_o_fw_by_bc: other
bh: backchannel question
^q: quotation
bf: summary or rewording
na: affirmative without yes
ad: directive
^2: completion of the other's words
b^m: repeated phrase
qo: open question
qh: rhetorical question
^h: hold before an answer
ar: rejection
ng: negative without no
br: not understood
"no": other answer
fp: opening
qrr: or-clause
arp_nd: dispreferred answer
t3: third-party talk
oo_co_cc: offer or commitment
t1: self-talk
bd: downplayer
aap_am: maybe or part agreement
^g: tag question
qw^d: declarative wh-question
fa: apology
ft: thanks
