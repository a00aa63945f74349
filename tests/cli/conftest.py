import json
import re
from dataclasses import dataclass

import pytest

from mixtura.cli import run


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def text(self):
        """Standard output without its line breaks and alignment."""
        assert self.status == 0, self.err
        return " ".join(self.out.split())


@pytest.fixture
def mixtura(tmp_path, monkeypatch, capsys, examples):
    """Run a command line in a scratch folder that holds the example files."""
    monkeypatch.chdir(tmp_path)
    for example in examples.glob("*.csv"):
        (tmp_path / example.name).write_bytes(example.read_bytes())

    def mixtura(line, *more):
        status, (out, err) = run([*line.split(), *map(str, more)]), capsys.readouterr()
        return Result(status, out, re.sub("^Compiling .*\n", "", err))  # depends on earlier tests

    return mixtura
