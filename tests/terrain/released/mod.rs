//! What was released keeps working. `.ci/run` checks the API against `proto-0.1.0` with `buf breaking`.

mod library;
