"""What can be checked of every page without running it. test_tutorial.py runs the tutorial."""

import re
import shlex

import pytest

from psrmoe import main
from psrmoe.cli import commands
from psrmoe.configs import loading, validation
from psrmoe.studies import plans
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\(([^)]+)\)", page.read_text(encoding="utf-8")):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []


def lines_of(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    text = "".join(blocks).replace("\\\n", "").replace("$SLURM_ARRAY_TASK_ID", "0")
    return re.findall(r"(?:^|srun |bin/)(?:psrmoe|python -m psrmoe.main) (.*)", text, re.MULTILINE)


@pytest.mark.parametrize("page", [*filter(lines_of, PAGES)], ids=lambda page: page.name)
def test_every_command_parses_and_has_a_valid_config(page, cli, monkeypatch, tmp_path):
    def train(options):
        validation.validate(loading.load_config(options.config, options.overrides))
        return 0

    def sweep(options):
        return int(not plans.make_plans(options.config, options.overrides, [0], options.models))

    for name in main.flags._COMMANDS:
        monkeypatch.setattr(commands, name, {"train": train, "sweep": sweep}.get(name, lambda _: 0))
    (manifest := tmp_path / "m.csv").write_text("path,label,bearing\na.npy,worn,A\nb.npy,worn,B\n")
    monkeypatch.chdir(ROOT)
    for line in lines_of(page):
        words = shlex.split(line, comments=True)
        cli(*(re.sub(r"(?<=manifest=).*", lambda _: str(manifest), word) for word in words))
