//! TLS, passwords and access lists, on Mosquitto and on the embedded broker.

mod causes;
mod confinement;
mod secured;
