# The layouts that are recognised without --layout. An entry has the keys of a user's layout
# (docs/layouts.md), and also these:
#
#   description  What the summary calls it.
#   source       Where the layout was seen.
#   sample       The tests read it: Ana asks "Is it on?", and Sam answers "Yes.", perhaps twice.
#   evidence     What makes a name of the words in a speaker's place (speakers.py).
#   least_lines  The share of a file's lines that must name a speaker.
#   least_names  Of the lines that fit a template, the share that must hold a name. Prose fits some.
#   is_detected  If false, it names speakers whom the file doesn't, so a refusal only suggests it.
#
# The layout with the most lines of returning or timed speakers is used, and the first of equals.
# An entry without a template has a tool's notices, which are left out of every layout.

irc:
  description: a chat with names in angle brackets
  source: Published logs of IRC channels, from irssi, WeeChat and web clients
  template:
    - '[{clock}] <{speaker}> {text}'
    - '{clock} <{speaker}> {text}'
    - '[{date} {clock}] <{speaker}> {text}'
    - '{date} {clock} <{speaker}> {text}'
    - '{clock} {speaker} | {text}'
  skip: '--- {speaker} {any}'
  least_lines: 0.1
  sample: |
    [21:10] <Ana> Is it on?
    [21:11] === Bo is now known as Bo_away
    21:12 < Sam> Yes.

whatsapp:
  description: a chat with dates, as from WhatsApp
  source: The exports in the documentation of sandsturm/whatsapp-converter and other parsers
  template:
    - '[{date}, {clock}] {speaker}: {text}'
    - '[{date} {clock}] {speaker}: {text}'
    - '[{clock}, {date}] {speaker}: {text}'
    - '{date}, {clock} - {speaker}: {text}'
    - '{date} {clock} - {speaker}: {text}'
    - '{date}, {clock}: {speaker}: {text}'
    - '{date} {clock}: {speaker}: {text}'
  skip:
    - "\u200e{any}"  # On iOS, every notice starts with this invisible mark, in any language.
    - '<Media omitted>'
    - '<Medien ausgeschlossen>'
    - '<Medien weggelassen>'
    - '<Médias omis>'
    - '<Multimedia omitido>'
    - '<Media omessi>'
    - '<Media weggelaten>'
    - '<{any}mídia oculta>'
    - '<Arquivo de mídia oculto>'
    - '<Medya dahil edilmedi>'
    - '<Без медиафайлов>'
    - '<attached: {any}>'
    - 'image omitted'
    - 'video omitted'
    - 'audio omitted'
    - 'sticker omitted'
    - 'GIF omitted'
    - '{any}document omitted'
    - '{any} (file attached)'
    - '{any} (fichier joint)'
    - '{any} (Datei angehängt)'
    - '{any} (archivo adjunto)'
    - 'This message was deleted'
    - 'You deleted this message'
    - 'Diese Nachricht wurde gelöscht'
    - 'Ce message a été supprimé'
    - 'Se eliminó este mensaje'
    - 'Eliminaste este mensaje'
    - 'imagen omitida'
    - 'Missed voice call'
    - 'Missed video call'
  trim:
    - "{text} \u200e<{any}>"
    - "{text} \u200e{any} omitted"
    - '{text} <This message was edited>'
    - '{text} <Se editó este mensaje.>'
  sample: |
    03.04.21, 21:09 - Ana hat die Gruppe „Ofen“ erstellt.
    03.04.21, 21:10 - Ana: Is it on?
    03.04.21, 21:12 - Sam: <Medien ausgeschlossen>
    03.04.21, 21:12 - Sam: Yes. <This message was edited>

zoom-chat:
  description: a chat from Zoom
  source: Saved chats of public meetings and classes. English, Japanese and Korean are tried.
  template:
    - '{date} {clock} From {speaker} to {any}: {text}'
    - '{clock} From {speaker} to {any}: {text}'
    - '{clock} From {speaker}: {text}'
    - '{clock} Von {speaker} an {any}: {text}'
    - '{clock} Von {speaker}: {text}'
    - '{clock} De {speaker} à {any}: {text}'
    - '{clock} De {speaker} para {any}: {text}'
    - '{clock} De {speaker} a {any}: {text}'
    - '{clock} De {speaker}: {text}'
    - '{clock} 開始 {speaker} 終了 {any}: {text}'
    - '{clock} 발신자 {speaker} 수신자 {any}: {text}'
  sample: |
    11:48:02 From Ana To Everyone:
    	Is it on?
    11:48:11 From Bo to Everyone:
    	Reacted to "Is it on?" with 👍
    11:49:43	 From Sam to Ana (Privately) : Yes.

dated-messages:
  description: a chat with a name and a date above each message
  source: DiscordChatExporter's text and copies from Discord. Telegram's form is untried.
  template:
    - '{speaker}, [{date} {clock}]'
    - '{speaker} - {date} {clock}'
    - '{speaker} - {date}, {clock}'
    - '[{date} {clock}] {speaker}'
  skip:
    - '{{Attachments}}'
    - '{{Stickers}}'
    - '{{Reactions}}\n{any}'
    - 'https://cdn.discordapp.com/{any}'
    - 'Exported {any} message(s)'
    - '[In reply to {any}]'
    - '[ Photo ]'
    - 'Image'
  least_lines: 0.1
  sample: |
    Ana, [03.04.21 21:10]
    Is it on?

    Sam, [03.04.21 21:12]
    Yes.

irc-without-times:
  description: a chat with names in angle brackets
  source: Logs of IRC channels that were pasted into notes
  template: '<{speaker}> {text}'
  skip:
    - '* {speaker} {any}'
    - '*** {speaker} {any}'
    - '-!- {speaker} {any}'
  evidence: any
  least_lines: 0.4
  sample: |
    <Ana> Is it on?
    * bo has quit (Ping timeout: 264 seconds)
    <Sam> Yes.

time-after-colon:
  description: text with a name and a time before the words
  source: noScribe, and transcripts typed by hand
  template: '{speaker}: {timestamp} {text}'
  evidence: timed
  least_lines: 0.02
  sample: |
    Ana:   00:03   Is it on?
    Sam:   00:05   Yes.

colon:
  description: "text with `Name: words` lines"
  source: People, Google Meet, Rev, WhisperX, f4 and noScribe
  template:
    - '{timestamp} - {speaker}: {text}'
    - '{timestamp} | {speaker}: {text}'
    - '{timestamp}: {speaker}: {text}'
    - '{timestamp} {speaker}: {text}'
    - '{speaker} - {timestamp}: {text}'
    - '{speaker} {timestamp}: {text}'
    - '{speaker}: {text}'
  evidence: colon
  sample: |
    [00:03] Ana: Is it
        on?
    **Sam** (0:05): Yes.

otter:
  description: text with a name and a time above the words
  source: Otter, Teams, and Zoom's saved captions
  template:
    - '[{speaker}] {timestamp}'
    - '{speaker}\t{timestamp}'
  sample: |
    Ana  0:03
    Is it on?

    [Sam] 14:02:11
    Yes.

name-and-time:
  description: text with a name and a time above the words
  source: Otter and Teams when copied from a page or converted to Markdown
  template:
    - '{speaker} | {timestamp}'
    - '{speaker} - {timestamp}'
    - '{speaker} • {timestamp}'
    - '{speaker} · {timestamp}'
    - '{speaker} {timestamp}'
  evidence: timed
  least_lines: 0.02
  sample: |
    **Ana** (0:03)
    Is it on?
    Sam | 0:05
    Yes.

name-time-words:
  description: text with a name and a time before the words
  source: Teams, where a converter has lost the line break
  template:
    - '{speaker}\t{timestamp}{text}'
    - '{speaker} [{timestamp}] {text}'
    - '{speaker} ({timestamp}) {text}'
  evidence: timed
  least_lines: 0.02
  least_names: 0.7
  sample: |
    Ana   0:03 Is it on?
    Sam   0:05Yes.

time-and-name:
  description: text with a time and a name above the words
  source: Gong, Fathom and Word's Transcribe
  template:
    - '{timestamp} | {speaker}'
    - '{timestamp} - {speaker}'
    - '@{timestamp} - {speaker}'
    - '{timestamp} {speaker}'
  evidence: short
  least_lines: 0.02
  least_names: 0.8
  sample: |
    0:03 | Ana
    Is it on?
    00:00:05 Sam
    Yes.

brackets:
  description: text with names in brackets
  source: Scripts around WhisperX and whisper.cpp, and captions in Japanese
  template:
    - '{timestamp} [{speaker}] {text}'
    - '{timestamp} ({speaker}) {text}'
    - '{timestamp} <{speaker}> {text}'
    - '[{speaker}] {timestamp} {text}'
    - '[{speaker}] {text}'
    - '({speaker}) {text}'
    - '<{speaker}> {text}'
    - '（{speaker}） {text}'
    - '【{speaker}】 {text}'
  evidence: timed
  least_lines: 0.25
  sample: |
    [3.00s] [Ana] Is it on?
    [Sam] Yes.

dash:
  description: text with a name before each line
  source: Transcripts typed by hand
  template:
    - '{timestamp} {speaker} - {text}'
    - '{timestamp} {speaker}\t{text}'
    - '{speaker} {timestamp} - {text}'
    - '{speaker} {timestamp}\t{text}'
    - '{speaker} - {text}'
    - '{speaker}– {text}'
    - '{speaker}— {text}'
    - '{speaker}> {text}'
    - '{speaker}\t{text}'
  evidence: short
  least_lines: 0.4
  least_names: 0.7
  sample: |
    Ana - Is it on?
    Sam	Yes.
    Ana> Is it on?
    Sam – Yes.

questions-and-answers:
  description: text with Q. and A. before the words
  source: The usual form of depositions
  template:
    - '{speaker=Q}Q. {text}'
    - '{speaker=A}A. {text}'
    - '{speaker=Q}Q\t{text}'
    - '{speaker=A}A\t{text}'
    - '{speaker}: {text}'
  evidence: colon
  speakers: [Q, A, '*']
  least_lines: 0.1
  sample: |
    Q. Is it on?
    A. Yes.

hearing:
  description: text with a title and a name before the words
  source: Hearings of the US Congress, as public parsers of them quote their lines
  template: '{speaker}. {text}'
  evidence: recurring
  speakers: ['Mr. *', 'Ms. *', 'Mrs. *', 'Dr. *', 'Senator *', 'Secretary *', 'General *',
    'Admiral *', 'Ambassador *', 'Governor *', 'Judge *', 'Representative *', 'Chair*',
    'Vice Chair*', 'The Chair*', 'The Clerk', 'The Witness', 'The President*', 'The Speaker*']
  least_lines: 0.04
  sample: |
    The Chairman. Is it on?
    Ms. Oduya. Yes.
    The Chairman. Is it on?
    Ms. Oduya. Yes.

name-above:
  description: text with a name above the words
  source: aTrain, Word's Transcribe without times, and plays
  template: '{speaker}'
  evidence: recurring
  least_lines: 0.2
  sample: |
    Transcription for kiln

    Ana
    [00:00:03] - Is it on?

    Sam
    [00:00:05] - Yes.

    Ana
    Is it on?

    Sam
    Yes.

quoted-questions:
  description: text whose questions are quotations
  source: Research interviews that were published as Markdown
  template: ['{speaker=Interviewer}> {text}', '{speaker=Respondent}{text}']
  start: '> {any}'
  skip: '#{any}'
  is_detected: false
  sample: |
    ## Kilns
    > Is it on?

    Yes.

heading-questions:
  description: text whose questions are headings
  source: Research interviews that were published as Markdown
  template:
    - '{speaker=Interviewer}#### {text}'
    - '{speaker=Interviewer}### {text}'
    - '{speaker=Interviewer}## {text}'
    - '{speaker=Respondent}{text}'
  start: '##{any}'
  is_detected: false
  sample: |
    # Kilns
    ### Is it on?
    Yes.

bold-questions-named-answers:
  description: text whose questions are bold, and whose answers have names
  source: Interviews that were published as Markdown
  template: ['{speaker=Interviewer}**{text}**', '{speaker}: {text}']
  is_detected: false
  sample: |
    **Is it on?**

    **Respondent:** Yes.

bold-questions:
  description: text whose questions are bold
  source: Interviews that were published as Markdown
  template: ['{speaker=Interviewer}**{text}**', '{speaker=Respondent}{text}']
  start: '**{any}?**'
  skip: '#{any}'
  is_detected: false
  sample: |
    **Kilns**

    **Is it on?**

    Yes.

unnamed-answers:
  description: text in which only the questions have a name
  source: Notes of interviews that were published as Markdown
  template: ['{timestamp} {speaker}: {text}', '{speaker}: {text}', '{speaker=Respondent}{text}']
  start: '{any}: {any}?'
  skip: '#{any}'
  is_detected: false
  sample: |
    Interviewer: Is it on?

    Yes.

starred-notices:
  description: a transcription tool
  source: Published transcripts. Other words between asterisks are speech with emphasis.
  skip:
    - '***{any}audio{any}***'
    - '***{any}recording{any}***'
    - '***{any}speech{any}***'
    - '***{any}transcri{any}***'
    - '***inaudible***'
    - '***unintelligible***'
    - '***silence***'
    - '***laughter***'
    - '***applause***'
    - '***music***'
  sample: |
    Ana: Is it on?
    ***COULD NOT UNDERSTAND AUDIO***
    Sam: Yes.

teams:
  description: Teams
  source: Published downloads. German ones have no verb, and no name once they are anonymised.
  skip:
    - '{speaker} started transcription'
    - '{speaker} stopped transcription'
    - '{speaker} joined the meeting'
    - '{speaker} left the meeting'
    - '{speaker} Transkription gestartet'
    - 'Transkription gestartet'
    - '{speaker} Transkription beendet'
    - 'Transkription beendet'
    - '{speaker} Transkription gestoppt'
    - 'Transkription gestoppt'
    - '{speaker} a commencé la transcription'
    - '{speaker} inició la transcripción'
    - '{speaker} detuvo la transcripción'
    - '{speaker} ha iniciado la transcripción'
    - '{speaker} ha detenido la transcripción'
    - '{speaker}文字起こしを開始しました'
  sample: |
    Ana started transcription
    Ana   0:03
    Is it on?
    Sam   0:05
    Yes.
    Ana stopped transcription

meet:
  description: Google Meet
  source: Published transcripts
  skip:
    - 'Transcription ended after {timestamp}{any}'
    - 'Meeting ended after {timestamp}{any}'
    - 'Session ended after {timestamp}{any}'
    - 'La transcripción finalizó después de {timestamp}{any}'
    - 'A transcrição foi encerrada após {timestamp}{any}'
    - 'A reunião terminou depois de {timestamp}{any}'
    - 'Transcription terminée après {timestamp}{any}'
    - '{timestamp} より後に文字起こしが終了しました'
    - 'This editable transcript was computer generated{any}'
    - 'Esta transcripción editable se{any}'
    - 'Esta transcrição editável foi{any}'
    - 'Cette transcription modifiable a été{any}'
    - 'この編集可能な文字起こしは{any}'
  sample: |
    Kiln - Transcript
    00:00:00
    Ana: Is it on?
    Sam: Yes.
    Meeting ended after 00:01:30 👋

otter-notices:
  description: Otter
  source: Published transcripts
  skip: 'Transcribed by https://otter.ai'
  sample: |
    Ana  0:03
    Is it on?
    Sam  0:05
    Yes.
    Transcribed by https://otter.ai

fathom:
  description: Fathom
  source: Published transcripts. The talk may go on after a highlight.
  trim: '{speaker}: {any} - WATCH: https://fathom.video/{any} {text}'
  sample: |
    0:03 - Ana
    ACTION ITEM: Check the kiln - WATCH: https://fathom.video/share/a?timestamp=3  Is it on?
    0:05 - Sam
    Yes.

zoom:
  description: Zoom
  source: The chats of public meetings. A reply quotes the start of another's message.
  skip:
    - 'Reacted to "{any}" with {any}'
    - 'Removed a {any} reaction from "{any}"'
  trim: 'Replying to "{any}" {text}'
  sample: |
    00:05:16	Ana:	Is it on?
    00:05:20	Bo:	Reacted to "Is it on?" with 👍
    00:07:43	Sam:	Replying to "Is it on?" Yes.

noscribe:
  description: noScribe
  source: The heading that kaixxx/noScribe writes
  skip:
    - 'Transcribed with noScribe{any}'
    - '(Language: {any} | Speaker detection: {any})'
  sample: |
    Kiln
    Transcribed with noScribe vers. 0.7
    Audio file: kiln.mp3

    Ana: [00:00:03] Is it on? //Sam: Yes. // Is it on?
    Sam: [00:00:08] Yes.
