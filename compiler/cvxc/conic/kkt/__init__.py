"""The KKT systems of a fixed active set, which the methods and the verifier both stand on."""
