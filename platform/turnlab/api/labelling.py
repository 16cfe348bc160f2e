"""Opens the labelling page."""

import getpass
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from turnlab.api.arguments import PathLike, Reading, read_options
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats import ReadOptions
from turnlab.formats.batch import Batch, read_batch, with_takes
from turnlab.formats.inputs import find_sources
from turnlab.formats.preview import preview
from turnlab.formats.reading import Source
from turnlab.inference.elsewhere import Drafting
from turnlab.labelling.adopting import allow
from turnlab.labelling.first_model import choose_first_model
from turnlab.labelling.importing import add_dialogues
from turnlab.labelling.opening import (
    LAYOUT,
    as_read_before,
    codebook_for_input,
    identify,
    is_own_input,
    is_work,
    note_coder,
    require_same_input,
    sheets_among,
    tables_among,
    take_in,
    work_path,
)
from turnlab.labelling.previews import call_of_side
from turnlab.labelling.supervisor import Supervisor
from turnlab.labelling.work import Work, coder_name
from turnlab.serving.page_guard import PageGuard, in_browser
from turnlab.system.loopback import HOST, first_free, require_free, run_server
from turnlab_dashboards.label.server import make_app
from turnlab_dashboards.label.start_folder import make_folder_app

log = logging.getLogger(__name__)

_PORTS = range(8700, 8720)


def label(
    *inputs: PathLike,
    model: str | None = None,
    work: PathLike | None = None,
    coder: str | None = None,
    blind: bool = False,
    given_segments: bool = False,
    port: int | None = None,
    open_browser: bool = False,
    store: PathLike | None = None,
    trust_code: bool = False,
    llm_url: str | None = None,
    llm_options: Mapping[str, Any] | None = None,
    send_text: bool = False,
    announce: Callable[[str], None] = print,
    **reading: Unpack[Reading],
) -> None:
    """Bring the work file up to date, and serve its page until Ctrl-C (docs/label.md).

    Without inputs or a `work`, the page lists the current folder's studies. `announce` is called
    with a message that holds the page's link, once the server is ready. The other arguments are the
    options of `turnlab label`.
    """
    require_free(port := first_free(_PORTS) if port is None else port)
    paths, store = list(map(Path, inputs)), os.fspath(store) if store else None
    is_login, name = not coder, coder_name(coder or getpass.getuser())
    given = read_options(reading, given_segments=given_segments)
    drafting = replace(Drafting.of(given, llm_url, llm_options, send_text), codebook=None)
    with ExitStack() as stack:

        def supervise(path: Path) -> Supervisor:
            """Open a study from the start page's list, without changing its settings."""
            with Work.open(path, name, create=True) as opened:
                note_coder(opened, is_login and opened.coder == name)
                identify(opened)
                first = choose_first_model(opened, None, store, trust_code)
            return stack.enter_context(closing(Supervisor(path, first, store, trust_code)))

        if paths or work:
            path = work_path(paths or [Path(work or "")], Path(work) if work else None)
            with _with_inputs(path, paths, bool(work), given, name, model) as opened:
                note_coder(opened, is_login and opened.coder == name)
                name = opened.coder
                first = choose_first_model(opened, model, store, trust_code, drafting)
                if blind:
                    opened.set_blind(True)
            supervisor = Supervisor(path, first, store, trust_code, drafting)
            stack.enter_context(closing(supervisor)).keep_learning(name)
            app, folder = make_app(supervisor, name), path.resolve().parent
            page = PageGuard(app, port, str(path.resolve()))
            greeting = (
                f"Labelling as {name} at {page.link()}\nCtrl-C stops it. Each edit is saved in "
                f"{path}, and the same command continues from there."
            )
        elif model or llm_url or llm_options or send_text or blind or given != ReadOptions():
            raise UserError(
                "those options are for one study, so name its files or its --work. Without any "
                "option, you choose all of that on the page."
            )
        else:
            folder = Path.cwd().resolve()
            page = PageGuard(make_folder_app(folder, name, supervise), port, str(folder))
            greeting = f"Start or open a study at {page.link()}\nCtrl-C stops it."

        def on_start() -> None:
            announce(greeting)
            if open_browser:
                stack.enter_context(in_browser(page.link(), folder))

        run_server(page, HOST, port, on_start)


@contextmanager
def _with_inputs(
    path: Path, paths: list[Path], is_named: bool, given: ReadOptions, coder: str, model: str | None
) -> Iterator[Work]:
    """Add the inputs to a work file and open it. If they can't be read, no file is made."""
    files = [file for file in paths if not is_work(file)]
    options = with_takes(files, as_read_before(path, given, model) if files else given)
    # If a codebook leaves open how many codes a segment has, only a new work's input decides it.
    codebook = given.codebook if path.exists() else options.codebook
    if files and codebook is None and path.exists():
        options = replace(options, codebook=codebook_for_input(path))
    sheets = sheets_among(files, options) if path.exists() and len(files) > 1 else []
    sources = find_sources([file for file in files if file not in sheets], options)
    tables = tables_among(sources, path, options)
    sources, unfit = [source for source in sources if source.path not in tables], []
    if options.layout and not given.layout:  # The remembered one is only for files that it fits.
        unfit = [source for source in sources if preview(source.path, options, most=0).error]
    with ExitStack() as stack:
        with read_batch([source for source in sources if source not in unfit], options) as batch:
            _warn_of_skipped(batch)
            if paths and not (batch.dialogues or path.exists()):
                raise UserError(f"{paths[0]} holds no dialogues to label")
            work = stack.enter_context(Work.open(path, coder, create=True))
            if not (is_named or any(map(is_work, paths))):
                require_same_input(work, path, paths[0])
            # Any coder may repeat the command that made the study, whose labels aren't theirs.
            is_repeat = bool(files) and is_own_input(work, path, files[0]) and files == paths
            whole = _without_lone_sides(batch, sources)
            take_in(
                work,
                whole,
                batch.codebook,
                codebook,
                given.given_segments,
                takes_labels=not is_repeat,
            )
        with read_batch(unfit, replace(options, layout=None, quiet=not unfit)) as batch:
            _warn_of_skipped(batch)
            add_dialogues(work, batch, takes_labels=not is_repeat)
        if given.layout:
            work.set_setting(LAYOUT, given.layout.model_dump(mode="json", exclude_defaults=True))
        if options.takes and codebook is None:
            allow(work, options.takes)
        for sheet in sheets:
            with read_batch(find_sources([sheet], options), options, skip_bad=False) as batch:
                add_dialogues(work, batch)
        for table in tables.values():
            table.add_to(work)
        yield work


def _without_lone_sides(batch: Batch, sources: list[Source]) -> Iterator[Dialogue]:
    """Leave out a speaker's TextGrid if the other side of its call was skipped."""
    grids = [source for source in sources if source.path.suffix.lower() == ".textgrid"]
    broken = {call_of_side(source): source for source in grids if not source.layout}
    halves = {source.name: broken.get(call_of_side(source)) for source in grids}
    for dialogue in batch:
        other = halves.get(dialogue.id)
        if other and batch.skipped and len({turn.speaker for turn in dialogue.turns}) == 1:
            log.warning("warning: skipped '%s', as its other side is %s", dialogue.id, other.path)
        else:
            yield dialogue


def _warn_of_skipped(batch: Batch) -> None:
    for problem in batch.skipped:
        log.warning("warning: skipped %s", problem)
