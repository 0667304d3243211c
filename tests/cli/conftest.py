import json

import pytest
import yaml


@pytest.fixture
def write(tmp_path):
    def write(*objects, name="input.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(yaml.safe_dump_all(json.loads(json.dumps(objects))))
        return tmp_path / name

    return write
