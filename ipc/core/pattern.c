#include "core/pattern.h"

#include <endian.h>
#include <string.h>

/* The constants of SplitMix64. */
#define GOLDEN_GAMMA 0x9e3779b97f4a7c15U
#define MIX_FIRST 0xbf58476d1ce4e5b9U
#define MIX_SECOND 0x94d049bb133111ebU

static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 30) * MIX_FIRST;
    value = (value ^ value >> 27) * MIX_SECOND;
    return value ^ value >> 31;
}

uint64_t seed_derive(uint64_t seed, uint64_t topic)
{
    return mix(mix(seed + GOLDEN_GAMMA) + topic * GOLDEN_GAMMA);
}

uint64_t pattern_key(uint64_t seed, uint64_t round, uint32_t buffer, uint32_t generation)
{
    return seed_derive(seed_derive(seed, round), (uint64_t)buffer << 32 | generation) | 1;
}

/* Cheaper than mix(), so that the kernel is bound by memory. It is one to one: no word of a buffer equals another. */
static uint64_t pattern_word(uint64_t key, uint64_t index)
{
    uint64_t value = key + index * GOLDEN_GAMMA;
    value = (value ^ value >> 32) * MIX_FIRST;
    return value ^ value >> 32;
}

uint8_t pattern_byte(uint64_t key, uint64_t offset)
{
    return (uint8_t)(pattern_word(key, offset / 8) >> offset % 8 * 8);
}

uint64_t pattern_check(uint64_t key, uint64_t offset, const uint8_t *bytes, size_t size)
{
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        if (le64toh(word) != pattern_word(key, (offset + at) / 8))
            break;
    }
    for (; at < size; at++)
        if (bytes[at] != pattern_byte(key, offset + at))
            return (offset + at) << 8 | bytes[at];
    return NO_MISMATCH;
}

static void pattern_write(uint64_t key, uint8_t *bytes, size_t size)
{
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= size; at += sizeof word) {
        word = htole64(pattern_word(key, at / 8));
        memcpy(bytes + at, &word, sizeof word);
    }
    for (; at < size; at++)
        bytes[at] = pattern_byte(key, at);
}

void job_run(job *work)
{
    uint8_t *bytes = address_to_pointer(work->address);
    if (work->expected_key != NO_KEY)
        work->mismatch = pattern_check(work->expected_key, 0, bytes, work->size);
    if (work->written_key != NO_KEY)
        pattern_write(work->written_key, bytes, work->size);
    work->visited = 1;
}
