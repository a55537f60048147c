/* Housekeeping of a process's descriptors. */
#ifndef HANGGUARD_BASE_DESCRIPTORS_H
#define HANGGUARD_BASE_DESCRIPTORS_H

/* Opens the same file again, close-on-exec. Returns -1 with errno set if it fails. */
int descriptor_reopen(int fd, int flags);

/* Puts a close-on-exec /dev/null on each of 0, 1 and 2 that is closed. None of our own descriptors can then land
 * there, and a command still finds them closed. */
void descriptors_plug_standard(void);

/* Lets go of all that this process inherited, so that it holds no pipe open and pins no GPU memory: 0 and 1 become
 * /dev/null, 2 stays, and so does each descriptor that is close-on-exec, since that cannot have been inherited. */
void descriptors_drop_inherited(void);

/* The same for pipes and sockets only, whose other end waits for the last holder. Closing a file can wait for its
 * file system, which a process with deadlines to hold must not. */
void descriptors_drop_inherited_channels(void);

#endif
