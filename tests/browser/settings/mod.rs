//! A session's settings and state, and the results of scripts.

mod emulation;
mod launching;
mod results;
mod state;
