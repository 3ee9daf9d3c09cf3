# What the scripts of this folder share. Source it from the top of the project.
set -euo pipefail
export PG_CONFIG=${PG_CONFIG:-pg_config} PYTHONDONTWRITEBYTECODE=1
python=${PYTHON:-/usr/bin/python3} # the one that sees Debian's packages
version=$(sed -n "s/^default_version = '\(.*\)'/\1/p" scidb_pg.control)
server_environment=() # NAME=value, for start_server

as_root() {
  if [[ $EUID == 0 ]]; then "$@"; else sudo "$@"; fi
}

# PostgreSQL refuses to run as root.
as_server() {
  if [[ $EUID == 0 ]]; then (cd / && runuser -u postgres -- "$@"); else "$@"; fi
}

install_missing() {
  local package missing=()
  command -v dpkg-query >/dev/null || { echo "Not Debian or Ubuntu: assuming you have $*"; return; }
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing with apt-get: ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

major_version() {
  "$PG_CONFIG" --version | sed 's/[^0-9]*\([0-9]*\).*/\1/'
}

has_postgres() {
  [[ -x $("$PG_CONFIG" --bindir 2>/dev/null)/initdb && -f $("$PG_CONFIG" --includedir-server)/postgres.h ]]
}

# Takes the names of lines in test/scripts/packages.
install_packages() {
  local group packages=()
  for group in build "$@"; do
    read -ra packages <<<"${packages[*]} $(sed -n "s/^$group: //p" test/scripts/packages)"
  done
  install_missing "${packages[@]}"
  has_postgres && return
  compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || install_missing postgresql
  local newest
  newest=$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | cut -d/ -f5 | sort -n | tail -n 1)
  install_missing "postgresql-server-dev-$newest"
  PG_CONFIG=/usr/lib/postgresql/$newest/bin/pg_config
}

# Takes further targets to build.
install_extension() {
  echo "Building for $("$PG_CONFIG" --version), and installing in $("$PG_CONFIG" --pkglibdir)"
  make -s all "$@" PG_CONFIG="$PG_CONFIG"
  if [[ -w $("$PG_CONFIG" --pkglibdir) ]]; then
    make -s install PG_CONFIG="$PG_CONFIG"
  else
    as_root make -s install PG_CONFIG="$(command -v "$PG_CONFIG")"
  fi
}

# Starts a server that listens only on a socket in a new private folder, and points libpq at it. Takes its options.
start_server() {
  local bin
  bin=$("$PG_CONFIG" --bindir)
  unset PGHOSTADDR PGSERVICE PGOPTIONS
  PGHOST=$(as_server mktemp -d /tmp/scidb_pg-XXXXXX)
  export PGHOST PGPORT=5432 PGUSER=postgres PGDATABASE=postgres PGTZ=UTC PATH=$bin:$PATH
  as_server "$bin/initdb" -A trust -U postgres -E UTF8 --locale=C.UTF-8 --no-sync "$PGHOST/data" >/dev/null
  # The server outlives make, so it must not hold the pipe that make counts its jobs with.
  as_server env "${server_environment[@]}" "$bin/pg_ctl" -D "$PGHOST/data" -l "$PGHOST/log" -w \
    -o "-k $PGHOST -c listen_addresses= $*" start >/dev/null 3>&- 4>&-
}

# Takes the server's folder.
remove_server() {
  if [[ -f $1/data/postmaster.pid ]]; then
    as_server "$("$PG_CONFIG" --bindir)/pg_ctl" -D "$1/data" -m immediate stop >/dev/null || true
  fi
  rm -rf "$1"
}
