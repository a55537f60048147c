/* Housekeeping of a process's whole descriptor table. */
#ifndef HANGGUARD_BASE_DESCRIPTORS_H
#define HANGGUARD_BASE_DESCRIPTORS_H

/* Puts a close-on-exec /dev/null on each of 0, 1 and 2 that is closed. None of our own descriptors can then land
 * there, and a command still finds them closed. */
void descriptors_plug_standard(void);

/* Lets go of all that this process inherited, so that it holds no pipe open and pins no GPU memory: 0 and 1 become
 * /dev/null, 2 stays, and so does each descriptor that is close-on-exec, since that cannot have been inherited. */
void descriptors_drop_inherited(void);

#endif
