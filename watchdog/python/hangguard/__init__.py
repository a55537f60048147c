"""The hangguard command and its pytest plugin. The programs and libraries are in this folder, under bin/ and lib/."""
