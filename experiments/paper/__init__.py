"""The experiments of Kumar, Sharma and Kadam (2022), and two that they lack."""
