#!/usr/bin/env bash
# Print the folder that holds a set of tools, after installing it if it is missing.
#   scripts/tools.sh NAME
set -euo pipefail

name=${1:?usage: scripts/tools.sh NAME}
# Where no conda is installed, a set that lists its programs is made of those on PATH.
# The servers list none: the tests depend on how conda-forge lays them out.
programs=()
# Artifacts come from Maven Central, and go into the set's folder jars with their dependencies.
artifacts=()
iceberg=1.12.0 sqlite=org.xerial:sqlite-jdbc:3.50.3.0
case $name in
  terraform) packages=("terraform=1.15" "opentofu=1.11") programs=(terraform tofu) ;;
  python) packages=("python=3.13" "pyiceberg=0.11" pyarrow sqlalchemy python-duckdb) ;;
  polars) packages=("python=3.13" "polars=1" pyarrow) ;;
  opensearch) packages=("opensearch=3") ;;
  opensearch2) packages=("opensearch=2" "openjdk=21") ;; # it needs the security manager, which Java 24 removed
  trino) packages=(trino-server) ;;
  seaweedfs) packages=(seaweedfs) programs=(weed) ;;
  postgresql | moto) packages=("$name") ;;
  pgbouncer) packages=(pgbouncer) programs=(pgbouncer) ;; # conda-forge has none
  temporal) packages=("temporalio-cli=1") programs=(temporal) ;;
  hive) packages=("pyspark=3.5") ;; # it holds a whole Hive Metastore
  spark) packages=("python=3.13" "pyspark=4.1" "openjdk=21" maven)
    artifacts=("org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:$iceberg" "$sqlite") ;;
  iceberg) packages=("openjdk=21" maven) artifacts=("org.apache.iceberg:iceberg-core:$iceberg") ;;
  iceberg19) packages=("openjdk=21" maven) artifacts=(org.apache.iceberg:iceberg-core:1.9.2 "$sqlite") ;;
  hive4) packages=("openjdk=17" maven)
    artifacts=(org.apache.hive:hive-standalone-metastore-server:4.0.1 org.apache.hadoop:hadoop-{common,hdfs,mapreduce-client-core}:3.3.6) ;;
  flink) packages=("openjdk=21" maven)
    artifacts=(org.apache.flink:flink-{clients,table-api-java-bridge,table-runtime,table-planner-loader,connector-files}:2.1.1
      "org.apache.iceberg:iceberg-flink-runtime-2.1:$iceberg" org.apache.hadoop:hadoop-client-runtime:3.4.2 "$sqlite") ;;
  kafka) packages=("openjdk=21" maven) artifacts=(org.apache.kafka:{kafka_2.13,connect-json}:4.1.2 org.slf4j:slf4j-simple:1.7.36) ;;
  spark-kafka) packages=("openjdk=21" maven) artifacts=(org.apache.spark:spark-sql-kafka-0-10_2.13:4.1.1) ;;
  flink-kafka) packages=("openjdk=21" maven)
    artifacts=(org.apache.flink:flink-{clients,table-api-java-bridge,table-runtime,table-planner-loader,connector-base,json}:2.1.1
      org.apache.flink:flink-connector-kafka:5.0.0-2.1) ;;
  azurite) packages=("nodejs=22") npm_package=azurite@3.35.0 ;;
  gcs) packages=(github.com/fsouza/fake-gcs-server@v1.56.1) ;;
  lint) packages=("golangci-lint=2.12" "ruff=0.16" "shellcheck=0.11" "actionlint=1.7") programs=(golangci-lint ruff shellcheck actionlint) ;;
  goreleaser) packages=("goreleaser=2") programs=(goreleaser) ;;
  tfplugindocs) packages=(github.com/hashicorp/terraform-plugin-docs/cmd/tfplugindocs@v0.25.0) ;;
  *) echo "scripts/tools.sh: no tools are called $name" >&2; exit 2 ;;
esac

# Not under $HOME: servers that refuse to run as root must be able to read it.
home=${ICEBERG_TEST_TOOLS:-/var/tmp/terraform-provider-iceberg-tools-$(id -u)}
mkdir -p "$home"
[ -O "$home" ] || { echo "$home belongs to another user. Set ICEBERG_TEST_TOOLS to a folder of your own." >&2; exit 1; }
prefix=$home/$name
contents=${packages[*]}${artifacts[*]+ ${artifacts[*]}}

link_from_path() {
  [ ${#programs[@]} -gt 0 ] || return 1
  local program found
  mkdir -p "$prefix/bin"
  for program in "${programs[@]}"; do
    found=$(command -v "$program") || return 1
    [ "$found" -ef "$prefix/bin/$program" ] || ln -sf "$found" "$prefix/bin/$program"
  done
}

# fetch_jars prefers the machine's own Maven, which knows its mirrors and certificates.
fetch_jars() {
  local artifact group id version
  {
    echo '<project><modelVersion>4.0.0</modelVersion><groupId>tests</groupId><artifactId>jars</artifactId><version>1</version><dependencies>'
    for artifact in "${artifacts[@]}"; do
      IFS=: read -r group id version <<<"$artifact"
      echo "<dependency><groupId>$group</groupId><artifactId>$id</artifactId><version>$version</version>"
      # Old Hadoop names a jar that only Java 8 has.
      echo '<exclusions><exclusion><groupId>jdk.tools</groupId><artifactId>jdk.tools</artifactId></exclusion></exclusions></dependency>'
    done
    echo '</dependencies></project>'
  } >"$prefix/pom.xml"
  PATH=$PATH:$prefix/bin mvn -q -B -f "$prefix/pom.xml" -DoutputDirectory="$prefix/jars" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
}

# Unpack a Debian or Ubuntu package, and the libraries that a small system lacks. It needs no root, and leaves the system as it is.
unpack_deb() {
  if ! command -v apt-get >/dev/null; then
    echo "Can't install $name without apt-get. Put it on PATH, and run this again."
    exit 1
  fi
  echo "Unpacking $name into $prefix"
  rm -rf "$prefix"
  mkdir -p "$prefix"/{bin,apt/lists/partial}
  local apt=(-qq -o "Dir::State::Lists=$prefix/apt/lists" -o "Dir::Cache=$prefix/apt" -o "APT::Sandbox::User=$(id -un)") libraries deb
  apt-get "${apt[@]}" update
  mapfile -t libraries < <(apt-cache "${apt[@]}" depends "$name" | awk '$1 == "Depends:" && $2 ~ /^lib(event|c-?ares)/ { print $2 }')
  (cd "$prefix/apt" && apt-get "${apt[@]}" download "$name" "${libraries[@]}")
  for deb in "$prefix"/apt/*.deb; do dpkg -x "$deb" "$prefix"; done
  rm -rf "$prefix/apt"
  printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' \
    "$(echo "$prefix"/usr/lib/*-linux-*)" "$prefix/usr/sbin/$name" >"$prefix/bin/$name"
  chmod +x "$prefix/bin/$name"
}

install() {
  local conda
  if [ "$name" = pgbouncer ]; then
    link_from_path && return
    unpack_deb
  elif [[ ${packages[0]} == *@v* ]]; then
    echo "Building ${packages[*]} into $prefix"
    CGO_ENABLED=0 GOBIN=$prefix/bin go install "${packages[@]}"
  elif conda=$(command -v micromamba || command -v mamba || command -v conda); then
    echo "Installing ${packages[*]} into $prefix"
    rm -rf "$prefix"
    "$conda" create -y -q -p "$prefix" --override-channels -c conda-forge "${packages[@]}"
    [ ${#artifacts[@]} = 0 ] || fetch_jars
    [ -z "${npm_package-}" ] || PATH=$prefix/bin:$PATH npm install --prefix "$prefix/npm" --ignore-scripts --no-audit --no-fund "$npm_package"
  elif link_from_path; then
    return # unrecorded, so that the next run looks again
  else
    echo "Can't install ${packages[*]}: none of micromamba, mamba and conda is on PATH."
    echo "Install micromamba (https://mamba.readthedocs.io)${programs[*]+, or put these on PATH: ${programs[*]}}. Then run this again."
    exit 1
  fi
  echo "$contents" >"$prefix/.packages"
}

if command -v flock >/dev/null; then
  exec 9>"$prefix.lock"
  flock 9
fi
[ "$(cat "$prefix/.packages" 2>/dev/null)" = "$contents" ] || install >&2
echo "$prefix"
