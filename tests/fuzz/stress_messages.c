/* The packets between the stress tool's exporter and its workers. The input is how many descriptors come along, and
 * the packet. */
#include "core/message.h"
#include "fuzz/descriptors.h"

static void round_trip_check(const int ends[2], const message *received)
{
    message made = message_make(received->header.type, received->payload, received->header.count);
    CHECK(made.payload_size == received->payload_size && made.header.magic == received->header.magic);
    static message_space space;
    message again;
    CHECK(message_send(ends[0], received, 0) == 0 && message_receive(ends[1], &space, &again) == 0);
    AUTO_CLOSE int fd = again.fd;
    CHECK(memcmp(&again.header, &received->header, sizeof again.header) == 0 && (fd >= 0) == (received->fd >= 0));
    CHECK(again.payload_size == made.payload_size && memcmp(again.payload, made.payload, made.payload_size) == 0);
}

static void packet_check(const int ends[2], input packet, size_t sent_fds)
{
    raw_packet_send(ends[0], packet, ends[0], sent_fds);
    static message_space space;
    message received;
    int result = message_receive(ends[1], &space, &received);
    AUTO_CLOSE int fd = received.fd;
    failure cause = failure_take();
    if (result < 0) {
        CHECK(fd < 0 && cause.kind == (packet.size ? FAILURE_PROTOCOL : FAILURE_PEER_GONE));
        return;
    }
    CHECK(cause.kind == FAILURE_NONE && sent_fds == (fd >= 0));
    CHECK(received.header.type < MESSAGE_TYPE_COUNT && received.header.count <= MAX_BATCH);
    CHECK(sizeof received.header + received.payload_size == packet.size);
    if (received.header.type == MESSAGE_FAILED || received.header.type == MESSAGE_REFUSED)
        CHECK(space.cause.kind != FAILURE_NONE && space.cause.kind < FAILURE_KIND_COUNT &&
              memchr(space.cause.text, '\0', sizeof space.cause.text));
    round_trip_check(ends, &received);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input rest = {data, size};
    size_t sent_fds = input_take_byte(&rest) % 4;
    int open_before = open_fds_count(sent_fds);
    int ends[2];
    CHECK(message_socketpair(ends) == 0);
    packet_check(ends, rest, sent_fds);
    close(ends[0]);
    close(ends[1]);
    CHECK(open_fds_count(sent_fds) == open_before);
    return 0;
}
