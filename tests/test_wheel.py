from pathlib import Path
from zipfile import ZipFile

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_has_all_sources_and_its_licence(tmp_path):
    [built] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with ZipFile(built) as wheel:
        names = set(wheel.namelist())
        metadata = wheel.read(next(name for name in names if name.endswith("/METADATA")))
    places = {"platform": "", "modules": "", "dashboards": "", "conf": "turnlab/conf/"}
    sources = {
        place + file.relative_to(ROOT / folder).as_posix()
        for folder, place in places.items()
        for file in (ROOT / folder).rglob("*.*")
        if file.parent.name != "__pycache__"
    }
    assert {"turnlab/py.typed", "turnlab/conf/studies/hmm.yaml"} <= sources <= names
    assert any(name.endswith("licenses/LICENSE") for name in names)
    assert b"License-Expression: Apache-2.0" in metadata
