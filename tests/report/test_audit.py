"""What the audit's reports show, and in what order."""

from dataclasses import replace

import pytest

from isaforge import Target, parse_cpu, review
from isaforge.artifacts.model import Artifact
from isaforge.audit.artifact import Scan
from isaforge.audit.record import from_record, to_record
from isaforge.audit.results import Evidence, Hazard
from isaforge.audit.review import Review, revised
from isaforge.audit.usage.assembly import assemble
from isaforge.report.audit.document import audit_document
from isaforge.report.audit.text import show_review
from isaforge.report.html.audit import write_audit_page
from support.binaries import binary
from support.packages import library, pack_conda, pack_wheel
from support.programs import isaforge, isaforge_json


def reports(result, folder, capsys):
    show_review(result)
    write_audit_page(folder / "page.html", result)
    return capsys.readouterr().out, (folder / "page.html").read_text()


def test_failures_come_first(tmp_path, capsys):
    for name, level in [("aaa", 1), ("bbb", 1), ("zzz", 3)]:
        pack_wheel(tmp_path / "in", {"m.so": library(tmp_path, level)}, name=name)
    result = review(tmp_path / "in", Target(cpu=parse_cpu("nehalem")))
    for shown in reports(result, tmp_path, capsys):
        assert shown.index("zzz 1.0") < shown.index("aaa 1.0") < shown.index("bbb 1.0")


def test_wheels_for_other_platforms_are_left_out_unless_they_fail(tmp_path, capsys):
    plain = library(tmp_path).read_bytes()
    arm = plain[:18] + (183).to_bytes(2, "little") + plain[20:]
    wheels = {"linux_x86_64": plain, "linux_aarch64": arm, "win_amd64": plain}
    wheels["macosx_11_0_x86_64"] = library(tmp_path, 3).read_bytes()
    for platform, code in wheels.items():
        pack_wheel(tmp_path / "in", {"m.so": code}, tag=f"py3-none-{platform}")
    result = review(tmp_path / "in", Target(cpu=parse_cpu("nehalem")))

    assert ["macosx" in each.path for each in result.findings if not each.warning] == [True]
    for shown in reports(result, tmp_path, capsys):
        assert [each for each in wheels if each in shown] == ["linux_x86_64", "macosx_11_0_x86_64"]
        assert "Not shown: 2 wheels for other platforms." in shown


def test_every_report_can_say_that_an_older_cpu_runs_what_a_newer_one_does_not(tmp_path, capsys):
    hazard = Hazard(Evidence("bmi1", "inferred", "a reason", ""), frozenset({"avx"}))
    scan = Scan({"m.so": replace(binary(), hazards=(hazard,))}, [], 1)
    audit = from_record(to_record(assemble(Artifact("demo.whl", "wheel", "demo", "1"), scan)))
    result = revised(Review(Target(), None, (), (), ()), [audit])

    text, page = reports(result, tmp_path, capsys)
    assert "yes   yes yes     no          yes" in text
    for shown in (text, page):
        assert "demo 1 crashes on a CPU with AVX and without BMI1, but declares nothing." in shown
    assert "its own check of that CPU picks code that uses BMI1" in page
    [document] = audit_document(result)["artifacts"]
    failing = [name for name, answer in document["generations"].items() if answer != "yes"]
    assert (document["level"], failing) == (1, ["sandybridge"])


@pytest.mark.parametrize("pack", [pack_wheel, pack_conda])
def test_a_line_feed_in_a_members_name_forges_no_line(tmp_path, pack):
    code = library(tmp_path, 3).read_bytes()
    files = {"a\nforged.so": code, "b\nforged.so": code[:3000], "c\nforged.7z": "x"}
    for members in [files, {"../\nforged": "x"}]:
        arguments = ["audit", pack(tmp_path, members), "-v", "--html", tmp_path / "page.html"]
        result = isaforge(*arguments, status=2)
        shown = result.stdout + result.stderr + (tmp_path / "page.html").read_text()
        assert "\\nforged" in shown
        assert "\nforged" not in shown


def test_a_lock_file_in_a_folder_is_never_passed_over(tmp_path):
    package = pack_conda(tmp_path / "channel", {"lib/libm.so": library(tmp_path, 3)})
    project = tmp_path / "project"
    (project / "deploy").mkdir(parents=True)
    lock = project / "deploy/conda-linux-64.lock"
    lock.write_text(f"@EXPLICIT\n{package.as_uri()}\n")
    lock.with_name("environment.yml").write_text("dependencies: [demo]\n")
    (project / "Cargo.lock").write_text('version = 3\n\n[[package]]\nname = "libc"\n')

    document = isaforge_json("audit", "audit", ".", "--cpu", "nehalem", cwd=project, status=1)
    assert (
        document["findings"][0]["remedy"]
        == "isaforge fit deploy/conda-linux-64.lock --cpu nehalem --apply"
    )
    assert [each.path for each in review(project).unreadable] == [str(lock)]

    (project / "poetry.lock").write_text("")
    assert "poetry.lock" in isaforge("audit", project, "--cpu", "haswell", status=2).stderr
