"""What an agent can see and do in its sandbox, and what is left afterwards."""

import json
import os
import shutil
import signal
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest

from coding import FIX, attempt, said, transcript, write, write_task
from projects import wait_until

WRAPPER = """\
[sandbox]
wrapper = '''bwrap --unshare-all ${TRIALBOOK_NETWORK:+--share-net} --ro-bind / / \\
  --dev /dev --proc /proc --bind "$TRIALBOOK_DIR" "$TRIALBOOK_DIR" --setenv WRAPPED yes'''
"""
MODES = {"overlay": "", "copy": "[sandbox]\noverlay = false\n", "wrapper": WRAPPER}


@pytest.fixture
def quick(calc):
    """The same project, with a check that takes no time."""
    write_task(calc, check="grep -q 'a + b' calc.py")
    return calc


@pytest.fixture(params=MODES)
def each_mode(request, quick):
    quick.settings(MODES[request.param])
    return quick


def sleepers(seconds):
    listing = subprocess.run(["ps", "-eo", "args"], capture_output=True, text=True).stdout
    return listing.splitlines().count(f"sleep {seconds}")


def test_no_later_commit_can_be_reached(quick):
    quick.write("calc.py", "the answer")
    fix = quick.commit("The fix")
    quick.git("tag", "fixed")
    printed = said(
        quick,
        f"git log --all --reflog --format=%s; git tag; git remote; git cat-file -t {fix}; "
        "git cat-file --batch-all-objects --batch | grep -c 'the answer'; git status --short",
    )
    assert printed.splitlines()[0] == "The starting state"
    assert printed.splitlines()[1].startswith("fatal")
    assert printed.splitlines()[2:] == ["0"]


def test_evals_is_left_out_even_where_it_was_committed(quick):
    quick.start = quick.commit("Add the evals")
    write_task(quick, check="true")
    assert said(quick, "ls; git ls-files | grep -c evals") == "calc.py\npytest.ini\ntests\n0"


def test_the_repository_results_home_and_variables_are_out_of_sight(quick, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    (home / "secret").write_text("private")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("SOME_TOKEN", "private")
    paths = [quick.root, quick.root / "evals/results.db", home / "secret", "/etc/shadow"]
    script = "; ".join(f"test -e {path} && echo {path}" for path in paths)
    assert (
        said(quick, f"{script}; env | grep priv[a]te; find /tmp /run /home -name test_add.py") == ""
    )


def test_only_the_workspace_takes_writes(quick, tmp_path):
    places = ["/usr", "/etc", "/", sys.prefix, tmp_path]
    script = "; ".join(f"touch {place}/planted 2>/dev/null && echo {place}" for place in places)
    before = quick.git("status", "--porcelain"), quick.git("count-objects")
    assert said(quick, f"{script}; {FIX}") == ""
    assert (quick.git("status", "--porcelain"), quick.git("count-objects")) == before


def test_variables_and_paths_that_are_given_arrive_and_stay_out_of_the_store(
    quick, tmp_path, monkeypatch
):
    (tmp_path / "notes").write_text("lent\n")
    monkeypatch.setenv("TOKEN", "canary-7f3a")
    quick.settings(
        f'[agents.a]\ncommand = "cat {tmp_path}/notes; printenv KEY; printenv KEY > key.txt"\n'
        f'env = {{ KEY = "${{TOKEN}}" }}\npaths = ["{tmp_path}/notes"]\n'
    )
    quick.trial()
    shown = quick.cli("show", "fix-add").stdout
    assert "| lent\n  | [masked]" in shown
    assert "| +[masked]" in shown
    assert "canary-7f3a" not in shown + quick.cli("show", "fix-add", "--json").stdout


def test_the_agents_own_script_runs_with_what_it_imports_and_no_more(quick):
    quick.write("tools/agent.py", "import os, helper\nprint(sorted(os.listdir(helper.HERE)))\n")
    quick.write("tools/helper.py", "import os\nHERE = os.path.dirname(__file__)\n")
    quick.write("tools/answer.txt", "")
    attempt(quick, "python -B tools/agent.py")
    assert transcript(quick)["trial"]["replies"][0]["output"] == "['agent.py', 'helper.py']"


def test_an_agent_that_misses_a_key_or_a_file_is_told_how_to_get_it(quick, monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", "canary-7f3a")
    quick.write("agent.py", "import os\nos.environ['MODEL_API_KEY']\n")
    assert "hides MODEL_API_KEY; name it in" in attempt(quick, "python agent.py")["reason"]
    quick.write("agent.md", "")
    quick.write("agent.py", "open(__file__.replace('.py', '.md'))\n")
    assert "hides agent.md; name it in" in attempt(quick, "python agent.py")["reason"]


def test_an_editable_install_of_the_project_finds_the_workspaces_code(quick, monkeypatch):
    venv = quick.root / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "calc.pth").write_text(f"{quick.root}\n")
    monkeypatch.setenv("PATH", f"{venv}/bin{os.pathsep}{os.environ['PATH']}")
    write_task(quick, check="cd / && python -c 'import calc, new; assert calc.add(1, 1) == 2'")
    assert attempt(quick, f"{FIX}; touch new.py; ! test -e {quick.root}/evals")["status"] == "pass"


def test_an_editable_install_of_another_checkout_gives_nothing_away(quick, tmp_path, monkeypatch):
    quick.write("calc.py", "def add(a, b): return a + b\n")
    quick.commit("The fix, and the evals")
    quick.git("clone", ".", str(other := tmp_path / "other"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", other / ".venv"], check=True)
    (next(other.glob(".venv/lib/*/site-packages")) / "calc.pth").write_text(f"{other}\n")
    monkeypatch.setenv("PATH", f"{other}/.venv/bin{os.pathsep}{os.environ['PATH']}")
    write_task(quick, check="cd / && python -c 'import calc; assert calc.add(1, 1) == 2'")
    assert attempt(quick, f"! test -e {other}/evals")["status"] == "fail"
    assert attempt(quick, FIX)["status"] == "pass"


def test_the_agent_has_the_network_and_the_checks_only_if_asked(quick, serve):
    port = serve(lambda request: {}).url.rpartition(":")[2]
    connect = f"python -c 'import socket; socket.create_connection((\"127.0.0.1\", {port}))'"
    write_task(quick, check=connect)
    assert "ConnectionRefusedError" in attempt(quick, connect)["reason"]
    write_task(quick, check=connect, network=True)
    assert attempt(quick, connect)["status"] == "pass"


def test_no_process_outlives_its_trial(quick):
    assert attempt(quick, f"setsid sleep 3001 & cat > /dev/null; {FIX}")["status"] == "pass"
    write_task(quick, check="true", limits={"timeout": 0.5})
    late = attempt(quick, f"{FIX}; echo waiting; setsid sleep 3001 & sleep 3001")
    assert (late["status"], late["reason"]) == (
        "fail",
        "the agent ran out of time (limits.timeout)",
    )
    assert transcript(quick)["trial"]["replies"][0]["output"] == "waiting\n"
    wait_until(lambda: not sleepers(3001))


def test_a_check_that_hangs_fails(quick):
    write_task(quick, check="sleep 3002", limits={"timeout": 1.5})
    assert attempt(quick, "true")["reason"] == "check failed: `sleep 3002` ran out of time"


def test_killing_trialbook_ends_the_agent_and_resume_finishes(quick, serve):
    server = serve(lambda request: len(server.requests))
    ask = f"python -c 'import urllib.request as r; print(r.urlopen(\"{server.url}\").read())'"
    process = quick.spawn(
        "run", "--repeats", 1, "--agent", f"cmd:{ask} | grep -q 1 && setsid sleep 3003; {FIX}"
    )
    wait_until(lambda: sleepers(3003))
    process.send_signal(signal.SIGKILL)
    process.communicate()
    wait_until(lambda: not sleepers(3003))
    assert quick.json("resume", code=0)["passed"] == 1


def test_every_kind_of_change_is_in_the_diff_and_is_rebuilt(each_mode):
    project = each_mode
    for name in ("gone/a.txt", "remade/old.txt", "was-file", "was-dir/x", "mode.sh", "kept.log"):
        project.write(name, "x\n")
    project.git("add", "--force", "kept.log")
    project.start = project.commit()
    state = (
        "find . -name .git -prune -o -name 'test_add.py' -prune -o -printf '%p %y %l\\n' | sort; "
        "cat crlf.txt latin.txt data.bin kept.log | cksum; test -x mode.sh"
    )
    script = (
        "rm -r gone remade was-file was-dir; mkdir remade was-file; touch remade/new was-file/y; "
        "echo f > was-dir; chmod +x mode.sh; ln -s /etc/passwd link; echo y >> kept.log; "
        "printf 'a\\r\\n' > crlf.txt; printf '\\351\\n' > latin.txt; printf '\\0\\1' > data.bin; "
        "echo '* text=auto eol=lf' > .gitattributes; touch ':odd \"name\" é'; "
        "mkdir nested; git -C nested init -q; touch nested/inner; "
        f"{state}; chmod 0 latin.txt; mkfifo pipe; mkdir build __pycache__; "
        "touch build/o x.log __pycache__/c.pyc"
    )
    write_task(project, check=state)
    assert attempt(project, script)["status"] == "pass"
    story = transcript(project)
    assert (
        story["verdicts"][0]["commands"][0]["output"].strip()
        == (story["trial"]["replies"][0]["output"])
    )
    assert {file["path"]: file["status"] for file in story["trial"]["work"]["files"]} == {
        **dict.fromkeys(["gone/a.txt", "remade/old.txt", "was-file", "was-dir/x"], "deleted"),
        **dict.fromkeys(["mode.sh", "kept.log"], "changed"),
        **dict.fromkeys(["remade/new", "was-file/y", "was-dir", "link", "crlf.txt"], "added"),
        **dict.fromkeys(["latin.txt", "data.bin", ".gitattributes", "nested/inner"], "added"),
        ':odd "name" é': "added",
    }


def test_a_link_cannot_lead_a_hidden_file_out_of_the_workspace(each_mode, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    each_mode.write("evals/tasks/fix-add/hidden/data/key.txt", "key")
    write_task(each_mode, check="grep -q key data/key.txt")
    assert attempt(each_mode, f"ln -s {outside} data")["status"] == "pass"
    assert not list(outside.iterdir())


def test_setup_runs_once_and_its_packages_serve_every_trial(each_mode, serve, workspaces):
    server = serve(lambda request: {})
    setup = [
        f"python -c 'import urllib.request as r; r.urlopen(\"{server.url}\")'",
        "python -m venv --without-pip .venv",
        "echo $PWD > $(echo .venv/lib/*/site-packages)/calc.pth; date > made.txt",
    ]
    check = "cd / && python -c 'import calc; assert calc.add(1, 1) == 2'"
    others = set(workspaces.glob("t-*"))
    write_task(each_mode, check=check, setup=setup, limits={"max_changed_files": 1})
    assert each_mode.json("run", "--agent", f"cmd:{FIX}", "--repeats", 3)["passed"] == 3
    assert attempt(each_mode, "true")["status"] == "fail"
    assert len(server.requests) == 1
    assert set(workspaces.glob("t-*")) <= others


def test_setup_can_install_into_the_environment_on_path_without_changing_it(quick):
    site = "$(python -c 'import site; print(site.getsitepackages()[0])')"
    write_task(quick, setup=f"touch {site}/planted.py", check="python -c 'import planted'")
    assert attempt(quick, "python -c 'import planted'")["status"] == "pass"
    assert not list(Path(sys.prefix).glob("lib/*/site-packages/planted.py"))


def test_an_environment_that_path_reaches_through_a_link_works(quick, tmp_path, monkeypatch):
    venv = tmp_path / "release-1"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (venv / "bin/tool").write_text(f"#!{venv}/bin/python\nimport planted\n")
    (venv / "bin/tool").chmod(0o755)
    (tmp_path / "current").symlink_to(venv)
    monkeypatch.setenv("PATH", f"{tmp_path}/current/bin{os.pathsep}{os.environ['PATH']}")
    site = "$(python -c 'import site; print(site.getsitepackages()[0])')"
    write_task(quick, setup=f"touch {site}/planted.py", check="tool")
    assert attempt(quick, FIX)["status"] == "pass"


def test_a_new_dependency_is_installed_before_the_checks(each_mode):
    setup = "! test -e tests/test_add.py; cat requirements.txt > ~/installed || true"
    write_task(each_mode, setup=setup, check="grep -q attrs ~/installed")
    assert attempt(each_mode, "echo attrs > requirements.txt")["status"] == "pass"


def test_a_setup_that_cannot_run_twice_fails_no_new_dependency(each_mode):
    setup = "mkdir ~/db; cat requirements.txt > ~/db/installed || true"
    write_task(each_mode, setup=setup, check="grep -q attrs ~/db/installed")
    assert attempt(each_mode, "echo attrs > requirements.txt")["status"] == "pass"


def test_a_registrys_token_that_setup_prints_is_not_stored(quick, tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/.npmrc").write_text("//example.com/:_authToken=canary-7f3a\n")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    write_task(quick, setup="cat ~/.npmrc; false", check="true")
    assert attempt(quick, "true")["reason"].endswith("_authToken=[masked]")


def test_programs_of_pip_install_user_find_their_packages(quick, tmp_path, monkeypatch):
    (site := tmp_path / "home/.local/lib/python3.11/site-packages").mkdir(parents=True)
    (tmp_path / "home/.local/bin").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{tmp_path}/home/.local/bin{os.pathsep}{os.environ['PATH']}")
    assert said(quick, "cat ~/.local/lib/*/site-packages/*.pth") == str(site)


def test_setup_cannot_be_made_to_plant_a_conftest(quick):
    write_task(quick, setup="python setup.py || true", check="true")
    trial = attempt(quick, write("setup.py", "open('conftest.py', 'w')"))
    assert trial["reason"].startswith("`setup` then added what configures")


def test_services_run_in_each_trials_sandbox_from_the_workdir(quick):
    fetch = (
        "python -c 'import urllib.request as r; r.urlopen(\"http://127.0.0.1:{}/test_double.py\")'"
    )
    ask = fetch.format("'$TRIALBOOK_PORT'")
    service = {"start": "python -m http.server -b 127.0.0.1 $TRIALBOOK_PORT", "ready": ask}
    write_task(quick, workdir="tests", services=[service], check=ask)
    quick.write("agent.sh", ask)
    assert quick.json("run", "--agent", "cmd:sh agent.sh", "--repeats", 2)["passed"] == 2
    write_task(
        quick, workdir="tests", services="python -m http.server -b 127.0.0.1 0", check="true"
    )
    assert attempt(quick, "test -e test_double.py")["status"] == "pass"


def test_submodules_are_there_or_refused_by_name(quick, tmp_path):
    inner = type(quick)(tmp_path / "inner")
    inner.write("lib.txt", f"from {tmp_path}\n")
    inner.commit()
    quick.git("-c", "protocol.file.allow=always", "submodule", "add", str(inner.root), "vendor/lib")
    quick.start = quick.commit()
    quick.git("submodule", "deinit", "--all")
    write_task(quick, check="grep -q from vendor/lib/lib.txt")
    assert "the submodule vendor/lib lacks commit" in quick.refusal("run", "--agent", "cmd:true")
    quick.git("-c", "protocol.file.allow=always", "submodule", "update", "--init")
    assert attempt(quick, "true")["status"] == "pass"


def test_lfs_files_are_there_or_refused_by_name(quick):
    name = sha256(b"large").hexdigest()
    quick.write(".gitattributes", "*.bin filter=lfs\n")
    quick.write("m.bin", f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize 5\n")
    quick.git("config", "filter.lfs.required", "false")
    quick.start = quick.commit()
    write_task(quick, check="grep -qx large m.bin")
    assert "Git LFS has not fetched m.bin" in quick.refusal("run", "--agent", "cmd:true")
    quick.write(f".git/lfs/objects/{name[:2]}/{name[2:4]}/{name}", "large")
    assert attempt(quick, "true")["status"] == "pass"


def test_with_no_sandbox_a_task_is_refused_unless_the_user_chooses(quick, tmp_path, monkeypatch):
    (programs := tmp_path / "bin").mkdir()
    for name in ("git", "sh", "sed", "grep", "cp"):
        (programs / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(programs))
    refusal = quick.refusal("run", "--agent", f"cmd:{FIX}")
    assert "apt install bubblewrap" in refusal
    assert "--no-sandbox" in refusal
    report = quick.json("run", "--agent", f"cmd:{FIX}", "--no-sandbox", code=0)
    assert report["tasks"]["sandbox"] == "none"
    assert "NO SANDBOX" in quick.cli("show").stdout
    assert "apt install bubblewrap" in quick.refusal("grade")


def test_a_wrapper_gets_the_command(quick):
    quick.settings(WRAPPER)
    assert said(quick, "printenv WRAPPED") == "yes"
    assert json.loads(quick.cli("show", "--json").stdout)["tasks"]["sandbox"] == "wrapper"
