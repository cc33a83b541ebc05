mod containment;
mod tables;
