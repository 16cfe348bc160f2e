"""What meeting tools add to the talk in a transcript. Wordings are from published exports."""

import re

from turnlab.formats.reading import Source

MEET = "Google Meet"
_NAME = r"[^:.?!]{1,80}"
_WHOLE_LINES = {
    "Teams": re.compile(
        rf"{_NAME} (started|stopped) transcription\.?|{_NAME} (joined|left) the meeting"
        # German downloads have no verb, and no name either once they are anonymised.
        rf"|({_NAME} )?Transkription (gestartet|beendet|gestoppt)"
        rf"|{_NAME} a commencé la transcription"
        rf"|{_NAME} (inició|detuvo|ha iniciado|ha detenido) la transcripción_?\.?"
        r"|.{1,80}文字起こしを開始しました"
    ),
    MEET: re.compile(
        r"((Transcription|Meeting|Session) ended after|La transcripción finalizó después de"
        r"|A transcrição foi encerrada após|A reunião terminou depois de"
        r"|Transcription terminée après) \d\d:\d\d:\d\d.{0,4}"
        r"|\d\d:\d\d:\d\d より後に文字起こしが終了しました"
        r"|(This editable transcript was computer generated|Esta transcripción editable se"
        r"|Esta transcrição editável foi|Cette transcription modifiable a été"
        r"|この編集可能な文字起こしは).{0,200}"
    ),
    "Otter": re.compile(r"Transcribed by https://otter\.ai"),
}
# Teams ends all speech with punctuation, so this is its closing notice, whatever the wording.
_LAST_OF_TEAMS = re.compile(
    r"[^:.?!。]{0,100}(tran?s[ck]ri|文字起こし)[^:.?!。]{0,40}", re.IGNORECASE
)
# As in `ACTION ITEM: Send the plan - WATCH: https://fathom.video/…`. The talk may go on after it.
_FATHOM_HIGHLIGHT = re.compile(
    r"\s{0,8}[A-Z][A-Z ]{2,30}: .{0,1000}? - WATCH: https://fathom\.video/\S*"
)


def without_notices(lines: list[str], source: Source) -> tuple[list[str], str | None]:
    """The lines with the notices taken out, and the tool that those point to."""
    body, tool = [], None
    last = max((n for n, line in enumerate(lines, start=1) if line.strip()), default=0)
    for number, line in enumerate(lines, start=1):
        plain = without_markdown(line) if len(line) < 300 else ""
        writer = next((name for name, form in _WHOLE_LINES.items() if form.fullmatch(plain)), None)
        if number == last and tool == "Teams" and _LAST_OF_TEAMS.fullmatch(plain):
            writer = tool
        if writer:
            line = ""
        elif highlight := _FATHOM_HIGHLIGHT.match(line):
            writer, line = "Fathom", line[highlight.end() :]
        if writer:
            source.leave_out(f"notices of {(tool := writer)}", f"{source.path}:{number}")
        body.append(line)
    return body, tool


def without_markdown(line: str) -> str:
    """A line without Markdown's marks of emphasis, headings and images."""
    return re.sub(r"\*|!\[\]\([^()]{0,80}\)", "", line).replace("\xa0", " ").strip().strip("#_ ")
