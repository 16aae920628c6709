"""Debian 12 with a compiler, Python and git, and a user who has no root and no GitHub."""

import os
import re
import shutil
import ssl
import subprocess
from pathlib import Path

from checkout import commit_all
from machine import REPO

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gputape"
USER = 1000

# Arguments: the user, the folders below and above the overlay, the script, and mounts.
ENTER = """
user=$1 below=$2 above=$3 script=$4
shift 4
root=$above/root
mount -t overlay overlay -o "lowerdir=$below,upperdir=$above/upper,workdir=$above/work" "$root"
for pair in /dev:/dev /proc:/proc "$@"; do
  mkdir -p "$root${pair#*:}"
  mount --rbind "${pair%:*}" "$root${pair#*:}"
done
exec chroot --userspec="$user:$user" "$root" $script
"""


def bootstrapped():
    """It is made once, and never written to."""
    root = CACHE / "debian-12"
    if not (root / "complete").exists():
        shutil.rmtree(root, ignore_errors=True)
        packages = "--include=g++,python3,python3-venv,git,ca-certificates"
        subprocess.run(["debootstrap", "--variant=minbase", packages, "bookworm", root], check=True)
        # A fresh image has no lists of packages.
        shutil.rmtree(root / "var/lib/apt/lists")
        (root / "complete").touch()
    return root


class Sandbox:
    """Another system's files, with this machine's network, and a home that lasts."""

    def __init__(self, system, folder):
        self.system, self.folder, self.home = system, folder, folder / "home"
        for name in ("root", "upper/etc", "upper/tmp", "work", "home"):
            (folder / name).mkdir(parents=True)
        (folder / "upper/tmp").chmod(0o1777)
        for name in ("hosts", "resolv.conf"):
            shutil.copy(f"/etc/{name}", folder / "upper/etc")
        shutil.copy(ssl.get_default_verify_paths().cafile, self.home / "certificates")
        self.mounts = {"/home/user": self.home}
        self.env = {
            "PATH": "/usr/sbin:/usr/bin:/bin",
            "HOME": "/home/user",
            "PIP_CERT": "/home/user/certificates",
            **{key: of for key, of in os.environ.items() if re.search("PIP_INDEX|(?i:proxy)", key)},
        }
        (self.home / ".gitconfig").write_text(
            '[url "/home/user/github/"]\ninsteadOf = https://github.com/\n'
        )

    def call(self, command, user=USER):
        """A command whose words have no spaces."""
        subprocess.run(["chown", "-hR", f"{USER}:{USER}", self.home], check=True)
        mounts = [f"{source}:{target}" for target, source in self.mounts.items()]
        enter = [
            "unshare",
            "--mount",
            "sh",
            "-euc",
            ENTER,
            "-",
            str(user),
            self.system,
            self.folder,
        ]
        pipes = {"capture_output": True, "text": True, "stdin": subprocess.DEVNULL}
        return subprocess.run([*enter, command, *mounts], env=self.env, **pipes)

    def shell(self, script, user=USER):
        (self.home / "script").write_text(f"cd\n{script}\n")
        return self.call("sh -e /home/user/script", user)

    def cut_off_apt(self):
        (self.home / "apt.conf").write_text('Dir::Etc::SourceList "/dev/null";\n')
        self.env["APT_CONFIG"] = "/home/user/apt.conf"


def make_stand_ins(github, work):
    """A repository for each pinned library, of the sources that Debian 13 has of it."""
    targets = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    mirror = subprocess.check_output([*targets, "Release: bookworm"], text=True).split()[0]
    (work / "lists/partial").mkdir(parents=True)
    (work / "sources.list").write_text(f"deb-src {mirror} trixie main\n")
    settings = {"State::Lists": "lists", "Cache": "", "Etc::SourceList": "sources.list"}
    apt = ["apt-get", "-qq", *(f"-oDir::{key}={work}/{path}" for key, path in settings.items())]
    apt.append("-oDir::Etc::SourceParts=/dev/null")
    subprocess.run([*apt, "update"], check=True)
    listed = (REPO / "cmake/Dependencies.cmake").read_text()
    pins = re.findall(r"DEBIAN \S+ (\S+) GIT (\S+) (\S+)\)", listed)
    for package, repository, tag in pins:
        subprocess.run([*apt, "source", "--download-only", package], cwd=work, check=True)
        (archive,) = (of for of in work.glob(f"{package}_*.orig.tar.*") if of.suffix != ".asc")
        assert re.search(r"\d[\d.]+\d", tag)[0] in archive.name, "Debian has another version"
        folder = github / f"{repository}.git"
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-xf", archive, "-C", folder, "--strip-components=1"], check=True)
        subprocess.run(["chown", "-hR", "0:0", folder], check=True)
        commit_all(folder, tag)
    return len(pins)
