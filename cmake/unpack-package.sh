#!/bin/sh
# Unpacks one of the distribution's packages into a folder. It needs no root and installs nothing.
# Usage: unpack-package.sh binary|source PACKAGE OLDEST_VERSION FOLDER STATE_FOLDER
set -eu

kind=$1 package=$2 oldest=$3 folder=$4 state=$5/$1

# private TOOL ARGUMENT...
private() {
  tool=$1
  shift
  "$tool" -c "$state/apt.conf" -o Dir::State::Lists="$state/lists" -o Dir::Cache="$state/cache" \
    -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$state/sources" "$@"
}

fail() {
  echo "$*" >&2
  exit 1
}

# The machine's own lists may be old or empty, and only root can renew them.
make_lists() {
  rm -rf "$state"
  mkdir -p "$state/lists/partial" "$state/cache" "$state/sources"
  cat >"$state/apt.conf" <<'END'
#clear APT::Update;
Acquire::Languages "none";
Acquire::Retries "1";
Acquire::http::Timeout "15";
Debug::NoLocking "true";
END
  eval "$(apt-config shell list Dir::Etc::SourceList/f parts Dir::Etc::SourceParts/d)"
  type=deb
  [ "$kind" = binary ] || type=deb-src
  for file in "${list:-}" "${parts:-}"*.list "${parts:-}"*.sources; do
    [ -r "$file" ] || continue
    sed -E "s/^deb(-src)? /$type /; s/^Types:.*/Types: $type/" "$file" >"$state/sources/${file##*/}"
  done
  # One repository that does not answer is no reason to do without the others.
  private apt-get -qq update 2>/dev/null || true
  touch "$state/made"
}

unpack() {
  if [ "$kind" = binary ]; then
    private apt-get -qq download "$package=$1" && dpkg-deb --extract ./*.deb unpacked
  else
    private apt-get -qq source --download-only "$package=$1" &&
      dpkg-source --no-check --extract ./*.dsc unpacked >/dev/null
  fi
}

command -v apt-get >/dev/null || fail "this machine has no apt-get"
[ -e "$state/made" ] || make_lists
work=$(mktemp -d "$state/work.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

why="no repository that answered has it"
# The newest first. A mirror can list a version before it has its files.
for version in $(private apt-cache madison "$package" | cut -d'|' -f2 | sort -urV); do
  if dpkg --compare-versions "${version#*:}" lt "$oldest"; then
    why="it is version $version, and $oldest is needed"
  elif unpack "$version"; then
    mkdir -p "${folder%/*}"
    rm -rf "$folder"
    mv unpacked "$folder"
    exit 0
  else
    why="version $version could not be downloaded and unpacked"
    rm -rf ./*
  fi
done
fail "$why"
