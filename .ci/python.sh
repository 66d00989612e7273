# shellcheck shell=bash
# Sourced: puts a Python that has grpcio, ruff and mypy on the PATH, with the example client.
[ -d target/ci/python ] || python3 -m venv target/ci/python
export PATH="$PWD/target/ci/python/bin:$PATH"
export PYTHONPATH="$PWD/examples/python" MYPYPATH="$PWD/examples/python" PYTHONDONTWRITEBYTECODE=1
pip install --quiet --disable-pip-version-check \
  --requirement examples/python/requirements.txt 'ruff==0.17.*' 'mypy==2.5.*' types-grpcio

lint_python() {
  local style=(--no-cache --line-length 100 --config 'src = ["examples/python"]')
  ruff check "${style[@]}" --select E,F,W,I,B,UP,SIM,RUF "$@"
  ruff format "${style[@]}" --check "$@"
  mypy --strict --cache-dir target/ci/mypy "$@"
}
