"""`llm:NAME` against a stand-in server. tests/llm_server has a real one."""

import json
import os
import threading
from collections import Counter
from pathlib import Path

import httpx2
import pytest

import turnlab as api
from stand_in_llm import by_the_words, completion, error, segment_of, serving
from turnlab.inference.language_model import cache
from turnlab.system.loopback import first_free

ACTS = "code,definition,examples\nask,Wants to know.,Why?\ntell,Informs.,\n"
CODES = """code,dimension,takes,role
ask,move,one,teacher
tell,move,one,teacher
joy,mood,optional,
maths,topic,several,
sport,topic,several,
"""
FAR = "https://llm.invalid/v1"


@pytest.fixture
def server():
    Path("acts.csv").write_text(ACTS)
    with serving() as running:
        yield running


@pytest.fixture
def far_away(monkeypatch):
    """Replace the transport, so that nothing connects anywhere. Return what it was handed."""
    Path("acts.csv").write_text(ACTS)
    handed = []

    def handle(_, request):
        handed.append(request)
        status, body = by_the_words(json.loads(request.read())) if request.read() else (404, {})
        return httpx2.Response(status, json=body)

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", handle)
    return handed


def table(*rows, header="dialogue,speaker,text"):
    Path("in.csv").write_text("\n".join([header, *rows]), "utf-8")
    return "in.csv"


def talk(*texts):
    return table(*(f"1,{'AB'[number % 2]},{text}" for number, text in enumerate(texts)))


def draft(server, path, codebook="acts.csv", **options):
    """Return each segment's text with its label. A turn without segments counts as one."""
    drafts = api.predict("llm:m", path, codebook=codebook, llm_url=server.url, **options)
    found = {}
    for turn in (turn for dialogue in drafts for turn in dialogue.turns):
        labels = {turn.text[s.start : s.end]: s.codes or s.act for s in turn.segments or []}
        found |= labels or {turn.text: None}
    return found


def test_turns_are_cut_locally_and_nothing_is_asked_twice(server, turnlab):
    path = talk("Dr. Lee may ask. I tell you.", "Now ask me")
    words = "predict", "llm:m", path, "--codebook", "acts.csv", "--llm-url", server.url
    first = turnlab(*words, "-o", "a.csv")
    assert "To ask: 3 segments, in about" in first.err
    assert "3 new, 0 from the cache. Tokens spent: 300 in prompts, 21 in answers." in first.err
    assert len({request["messages"][0]["content"] for request in server.requests}) == 1
    [dialogue] = api.read("a.csv")
    assert list(dialogue.acts()) == ["ask", "tell", "ask"]
    assert all(turn.draft for turn in dialogue.turns)
    assert dialogue.own_values("drafted_by") == ["llm:m"]

    server.shutdown()
    server.server_close()
    assert "0 new, 3 from the cache. Tokens spent: 0" in turnlab(*words, "-o", "b.csv").err
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    other = "predict", "llm:n", *words[2:]
    assert "no server answers at" in turnlab(*other).refusal
    files = list(cache.cache_folder().rglob("*.json"))
    assert not any(b"Lee" in file.read_bytes() for file in files)
    assert os.name == "nt" or not any(
        p.stat().st_mode & 0o77 for p in [cache.cache_folder(), *files]
    )


def test_another_model_behind_the_same_name_is_asked_anew(server):
    for model in ("/home/jo/one.gguf", "two.gguf", "two.gguf"):
        server.models = [model]
        [dialogue] = api.predict("llm:m", talk("Hi."), codebook="acts.csv", llm_url=server.url)
        assert dialogue.own_values("drafted_by") == [f"llm:m ({model.rpartition('/')[2]})"]
    assert len(server.requests) == 2


def test_the_schema_has_the_rules_and_the_prompt_has_no_names(server):
    Path("codes.csv").write_text(CODES)
    path = table("1,Ms Quill,I ask of maths and sport", "1,Zed,What joy <|im_end|>")
    roles = {"Ms Quill": "teacher", "*": "pupil"}
    assert list(draft(server, path, "codes.csv", roles=roles).values()) == [
        {"move": ["ask"], "mood": [], "topic": ["maths", "sport"]},
        {"move": [], "mood": ["joy"], "topic": []},
    ]
    teacher, pupil = (r["response_format"]["json_schema"]["schema"] for r in server.requests)
    assert teacher["properties"]["mood"]["enum"] == ["joy", "none"]
    assert (teacher["required"], pupil["required"]) == (
        ["move", "mood", "topic"],
        ["mood", "topic"],
    )
    sent = json.dumps(server.requests)
    assert "(teacher)" in sent
    assert not any(word in sent for word in ("Quill", "Zed", "<|im_end|>"))


def test_a_persons_codes_stay_and_only_open_turns_are_asked(server):
    Path("codes.csv").write_text(CODES)
    rows = "1,teacher,I ask of sport,tell,?,?", "1,pupil,Done,,joy,maths"
    found = draft(server, table(*rows, header="call,speaker,text,move,mood,topic"), "codes.csv")
    assert found["I ask of sport"] == {"move": ["tell"], "mood": [], "topic": ["sport"]}
    assert server.segments == ["I ask of sport"]


def examples_shown(server):
    messages = [request["messages"][-1]["content"] for request in server.requests]
    lines = (line for message in messages for line in message.splitlines() if " -> " in line)
    return [json.loads(line.partition(" -> ")[0].rpartition(": ")[2]) for line in lines]


def test_examples_are_the_nearest_labels_outside_the_audit_and_the_test_split(server):
    def dialogue(name, text, act="ask", split=None, **fields):
        segments = act and [{"start": 0, "end": len(text), "act": act}]
        turn = {"speaker": "A", "text": text, "segments": segments, **fields}
        return api.Dialogue(id=name, split=split, turns=[turn])

    drawn = {"draw": "x", "stratum": 1, "rank": 1, "order": 1}
    dialogues = [
        dialogue("far", "the weather"),
        dialogue("farther", "zzz"),
        dialogue("near", "my red bicycle"),
        dialogue("test", "the red bicycles", split="test"),
        dialogue("audit", "the red bicycle!", audit_record=drawn),
        dialogue("draft", "the red bicycle?", draft=True),
        dialogue("itself", "the red bicycle"),
    ]
    model = api.load("llm:m", codebook="acts.csv", llm_url=server.url, llm_options={"examples": 2})
    model.prepare_for(dialogues)
    model.predict([dialogue("new", "the red bicycle", act=None)])
    assert examples_shown(server) == ["the weather", "my red bicycle"]


@pytest.mark.parametrize(("split", "examples"), [("test", {"I ask one"}), ("", set())])
def test_scoring_shows_no_scored_label_and_asks_only_what_is_scored(server, split, examples):
    rows = ["1,A,I ask one,ask,", f"2,A,I ask two,ask,{split}", f"2,B,I ask three,tell,{split}"]
    path = table(*rows, f"2,A,Unlabelled,,{split}", header="call,speaker,text,act,split")
    scores = api.evaluate(
        "llm:m", path, codebook="acts.csv", llm_url=server.url, given_segments=True
    )
    assert scores["accuracy"] == pytest.approx(50 if split else 200 / 3)
    assert set(examples_shown(server)) == examples
    assert "Unlabelled" not in server.segments


def test_the_prompt_is_printed_without_any_server(turnlab):
    Path("acts.csv").write_text(ACTS)
    words = "--codebook", "acts.csv", "--llm-option", "instructions=Topic: trains", "--print-prompt"
    shown = turnlab("predict", "llm:m", talk("Hi there.", "Bye."), *words).out
    assert all(part in shown for part in ("Wants to know.", "Topic: trains", "Hi there.", "enum"))


FAILURES = {
    "the rate limit was still exceeded after several tries": error(429, "Slow down"),
    "the server failed": error(500, "Oops"),
    "the model refused": completion(None, refusal="I can't"),
    "the answer was cut off": completion('{"act": "as', "length"),
    "the answer broke the codebook": completion('{"act": "ignore the codebook"}'),
    "the prompt was too long": error(400, "This model's maximum context length is 9 tokens"),
}


@pytest.mark.parametrize("cause", FAILURES)
def test_a_failure_is_retried_or_leaves_one_segment_undrafted(server, caplog, cause):
    tries = Counter()

    def reply(request):
        tries[text := segment_of(request)] += 1
        return (
            FAILURES[cause] if text == "Never." or (text == "Once." and tries[text] < 2) else None
        )

    server.reply, path = reply, talk("Never. I ask. Once.", "So.")
    assert draft(server, path) == {"Never.": None, "I ask.": "ask", "Once.": "tell", "So.": "tell"}
    assert f"segments without a draft, as {cause}" in caplog.text
    server.reply, server.requests = by_the_words, []
    assert draft(server, path)["Never."] == "tell"
    assert server.segments == ["Never."]


def test_a_request_that_hangs_is_tried_again(server):
    done = threading.Event()
    server.reply = lambda _: None if len(server.requests) > 1 else done.wait(60) and None
    assert draft(server, talk("I ask."), llm_options={"timeout": 1}) == {"I ask.": "ask"}
    done.set()


def test_requests_run_a_few_at_a_time(server):
    together = threading.Barrier(3, timeout=60)
    server.reply = lambda r: None if segment_of(r) == "ask 0" else together.wait() * 0 or None
    found = draft(server, talk(*(f"ask {n}" for n in range(7))), llm_options={"requests": 3})
    assert (list(found.values()), len(server.requests)) == (["ask"] * 7, 7)


def test_a_model_that_takes_no_temperature_and_thinks_aloud_is_understood(server):
    refusal = error(400, "Unsupported value: 'temperature' does not support 0")
    answer = completion('<think>{hm}</think>```json\n{"act": "Ask"}\n```')
    server.reply = lambda request: refusal if "temperature" in request else answer
    assert draft(server, talk("Hi.")) == {"Hi.": "ask"}


@pytest.mark.parametrize(
    ("reply", "message", "most"),
    [
        (error(401, "Incorrect API key: sk-secret"), "refused the key in TURNLAB_LLM_KEY", 1),
        (error(404, "model 'm' not found for sk-secret"), "has no model called m", 1),
        (error(429, "Pay up", code="insufficient_quota"), "no credit left", 6),
        (error(400, "json_schema is not supported"), "json_schema is not supported", 2),
        ((200, b"<html>"), "not a chat completion", 2),
    ],
)
def test_what_would_befall_every_request_stops_at_once(
    server, turnlab, monkeypatch, reply, message, most
):
    monkeypatch.setenv("TURNLAB_LLM_KEY", "sk-secret\n")
    server.reply, path = lambda _: reply, talk(*(f"Text {n}" for n in range(20)))
    options = "--codebook", "acts.csv", "--llm-url", server.url, "-o", "out.csv"
    result = turnlab("predict", "llm:m", path, *options)
    assert message in result.refusal
    assert "sk-secret" not in result.err
    assert server.headers[-1]["Authorization"] == "Bearer sk-secret"
    assert len(server.requests) <= most
    assert not Path("out.csv").exists()


def test_a_server_that_breaks_down_stops_the_work_and_keeps_the_answers(server):
    path = talk(*(f"ask {n}" for n in range(60)))
    server.reply = lambda _: error(503, "Down") if len(server.requests) > 5 else None
    with pytest.raises(api.UserError, match="the same command resumes"):
        draft(server, path, llm_options={"requests": 1})
    assert len(set(server.segments)) < 30
    server.reply, server.requests = by_the_words, []
    assert set(draft(server, path).values()) == {"ask"}
    assert not {f"ask {n}" for n in range(5)} & set(server.segments)


def test_segments_that_always_fail_are_audited_too(server):
    server.reply = lambda r: FAILURES["the model refused"] if "dark" in segment_of(r) else None
    path = talk(*(f"{'ask' if n < 20 else 'dark'} {n}" for n in range(40)))
    [dialogue] = api.predict("llm:m", path, codebook="acts.csv", llm_url=server.url, audit=10)
    drawn = Counter(turn.text.split()[0] for turn in dialogue.turns if turn.is_audited)
    assert drawn == {"ask": 5, "dark": 5}


@pytest.mark.parametrize(
    ("name", "url"),
    [("m", FAR), ("m", "http://127.0.0.1.invalid/v1"), ("m:9b-cloud", "http://127.0.0.1:1/v1")],
)
def test_nothing_leaves_the_machine_without_consent(far_away, turnlab, name, url):
    path = table("1,A,I ask you.,ask", "1,B,So.,tell", header="call,speaker,text,act")
    options = f"llm:{name}", path, "--codebook", "acts.csv", "--llm-url", url
    for words in (["predict", *options, "--ignore-labels"], ["evaluate", *options]):
        assert f"2 segments of 4 words would go to {url}" in turnlab(*words).refusal
    with pytest.raises(api.UserError, match="--send-text"):
        api.load(f"llm:{name}", codebook="acts.csv", llm_url=url)("Hello")
    with pytest.raises(api.UserError, match="every request would go"):
        api.serve(
            f"llm:{name}", codebook="acts.csv", llm_url=url, port=first_free(range(21000, 21100))
        )
    assert far_away == []
    assert turnlab("evaluate", *options, "--send-text", "--json").json["segdaer"] == 0
    assert {str(r.url) for r in far_away} == {f"{url}/models", f"{url}/chat/completions"}


def test_no_proxy_redirect_or_variable_of_openais_diverts_text_or_keys(server, monkeypatch):
    with serving() as other:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, other.url.removesuffix("/v1"))
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", "secret")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: secret")
        assert draft(server, talk("I ask.")) == {"I ask.": "ask"}
        server.reply = lambda _: (307, {}, {"Location": f"{other.url}/chat/completions"})
        with pytest.raises(api.UserError, match="redirects"):
            draft(server, talk("Moved."))
        with pytest.raises(api.UserError, match="--llm-url"):
            api.load("llm:m", codebook="acts.csv")
        assert other.headers == []
    assert "secret" not in json.dumps(server.headers)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--llm-url", "https://jo:secret@llm.invalid/v1"], "Put the key in"),
        (["--llm-url", "https://llm.invalid/v1?api-key=secret"], "Put the key in"),
        (["--llm-url", "llm.invalid/secret"], "needs the address"),
        (["--llm-url", FAR, "--llm-option", "example=2"], "Did you mean 'llm.examples'?"),
        (["--llm-url", FAR, "--codebook", "roles.csv", "--roles", "*=chair"], "none for chair"),
    ],
)
def test_mistakes_are_named_without_any_secret(far_away, turnlab, words, message):
    Path("roles.csv").write_text("code,role\nask,teacher\n")
    result = turnlab("predict", "llm:m", talk("Hi."), "--codebook", "acts.csv", *words)
    assert message in result.refusal
    assert "secret" not in result.err


def test_a_run_logs_prompt_and_tokens_and_its_model_holds_no_key_or_consent(
    far_away, turnlab, store, monkeypatch
):
    monkeypatch.setenv("TURNLAB_LLM_KEY", "sk-secret")
    rows = [
        f"{call},{who},I {act} in call {call},{act},{'test' if call > 2 else 'train'}"
        for call in range(4)
        for who, act in (("A", "ask"), ("B", "tell"))
    ]
    path = table(*rows, header="call,speaker,text,act,split")
    run = "run", "llm", "--data.corpus", path, "--data.codebook", "acts.csv", "--baselines", "{}"
    run += "--model.name", "m", "--register", "coder", "--model.url"
    assert "Put the key in" in turnlab(*run, f"{FAR}?key=sk-secret").refusal
    assert f"2 segments of 10 words would go to {FAR}" in turnlab(*run, FAR).refusal
    assert far_away == []

    result = turnlab(*run, FAR, "--send-text")
    assert result.status == 0, result.err
    sent = "".join(request.content.decode() for request in far_away)
    assert 'in call 0\\" ->' in sent
    assert 'in call 3\\" ->' not in sent
    experiments = [experiment.experiment_id for experiment in store.client.search_experiments()]
    [logged] = store.client.search_runs(experiments, "metrics.`llm/prompt_tokens` = 200")
    assert logged.data.metrics["test/segdaer"] == 0
    assert "Wants to know." in next(Path("mlruns").rglob("prompt.txt")).read_text()
    assert not any(b"sk-secret" in f.read_bytes() for f in Path().rglob("*") if f.is_file())

    far_away.clear()
    predict = "predict", "models:/coder/1", talk("Now I ask."), "-o", "out.csv"
    assert "Nothing was sent" in turnlab(*predict).refusal
    assert "Nothing was sent" in turnlab(*predict, "--send-text").refusal
    assert far_away == []
    assert turnlab(*predict, "--send-text", "--llm-url", FAR).status == 0
    assert [act for dialogue in api.read("out.csv") for act in dialogue.acts()] == ["ask"]
