//! The nearest of many boxes.
