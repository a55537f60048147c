/* Descriptors for the targets that receive packets. */
#ifndef HANGGUARD_TESTS_FUZZ_DESCRIPTORS_H
#define HANGGUARD_TESTS_FUZZ_DESCRIPTORS_H

#include "fuzz/fuzz.h"

#include <fcntl.h>
#include <sys/socket.h>

enum {
    MAX_SENT_FDS = 253 /* the kernel's limit */
};

/* How many of the lowest descriptors are open: all that a packet with `sent` of them could have added. */
static inline int open_fds_count(size_t sent)
{
    int count = 0;
    for (int fd = 0; fd < 16 + (int)sent; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

/* Sends any bytes as one packet, with `copies` descriptors of the file `fd`. */
static inline void raw_packet_send(int socket, input bytes, int fd, size_t copies)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int) * MAX_SENT_FDS)];
    } control = {.bytes = {0}};
    CHECK(copies <= MAX_SENT_FDS);
    control.header.cmsg_len = CMSG_LEN(sizeof fd * copies);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    for (size_t i = 0; i < copies; i++)
        memcpy(control.bytes + CMSG_LEN(sizeof fd * i), &fd, sizeof fd);
    struct iovec part = {(void *)bytes.data, bytes.size};
    struct msghdr packet = {.msg_iov = &part,
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = copies ? CMSG_SPACE(sizeof fd * copies) : 0};
    CHECK(sendmsg(socket, &packet, MSG_DONTWAIT) == (ssize_t)bytes.size);
}

#endif
