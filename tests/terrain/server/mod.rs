//! Promises about the server.
