/* The packets between the library and its supervisor. The input is how many descriptors come along, and the packet.
 * Each descriptor is a file that holds what follows the packet's header, as the one for long strings would. */
#include "protocol/protocol.h"
#include "fuzz/descriptors.h"

#include <sys/mman.h>

/* The transport treats all messages alike, and a short one leaves the fuzzer less to get through. */
typedef struct brief {
    uint32_t version;
    uint32_t value;
} brief;

static void lists_check(const attachments *attached)
{
    size_t index = 0;
    for (const char *const *list; (list = attachments_list(attached, &index));) {
        while (*list)
            list++;
        CHECK(list == attached->strings + index - 1);
    }
    CHECK(index == attached->string_count && !attachments_string(attached, index));
}

static void round_trip_check(const int ends[2], const brief *message, const attachments *attached)
{
    CHECK(message_send(ends[0], message, sizeof *message, attached->strings, attached->string_count, attached->fds,
                       attached->fd_count) == 0);
    brief again;
    attachments copy;
    CHECK(message_receive(ends[1], &again, sizeof again, &copy) == 0 && again.value == message->value);
    CHECK(copy.string_count == attached->string_count && copy.fd_count == attached->fd_count);
    for (size_t i = 0; i < copy.string_count; i++) {
        const char *sent = attachments_string(attached, i), *received = attachments_string(&copy, i);
        CHECK(sent ? received && strcmp(sent, received) == 0 : !received);
    }
    attachments_free(&copy);
}

static void packet_check(input packet, size_t sent_fds)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    AUTO_CLOSE int file = memfd_create("strings", 0);
    input strings = packet;
    input_take(&strings, (char[sizeof(brief) + 1]){0}, sizeof(brief) + 1);
    CHECK(write(file, strings.data, strings.size) == (ssize_t)strings.size);
    raw_packet_send(ends[0], packet, file, sent_fds);

    brief message;
    attachments attached;
    int result = message_receive(ends[1], &message, sizeof message, &attached);
    if (result == 0) {
        CHECK(message.version == PROTOCOL_VERSION && packet.size > sizeof message);
        CHECK(attached.fd_count <= sent_fds && attached.fd_count <= PROTOCOL_MAX_FDS);
        lists_check(&attached);
        round_trip_check(ends, &message, &attached);
        attachments_free(&attached);
    } else {
        CHECK(result == -EPROTONOSUPPORT || result == -EBADMSG || result == -EMFILE || packet.size == 0);
        CHECK(attached.fd_count == 0 && attached.string_count == 0);
    }
    close(ends[0]);
    close(ends[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input rest = {data, size};
    size_t sent_fds = input_take_byte(&rest) % (PROTOCOL_MAX_FDS + 4);
    int open_before = open_fds_count(2 * sent_fds);
    packet_check(rest, sent_fds);
    CHECK(open_fds_count(2 * sent_fds) == open_before);
    return 0;
}
