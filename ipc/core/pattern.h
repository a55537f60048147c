/* The bytes that buffers hold, and the job that checks and writes them. backend/kernel.ptx does the same on a GPU. */
#ifndef STRESS_CORE_PATTERN_H
#define STRESS_CORE_PATTERN_H

#include <stddef.h>
#include <stdint.h>

#define NO_KEY 0
#define NO_MISMATCH UINT64_MAX

/* kernel.ptx depends on this layout. */
typedef struct job {
    uint64_t address; /* a multiple of 16 */
    uint64_t size;
    uint64_t expected_key; /* checked first, unless NO_KEY */
    uint64_t written_key;  /* written next, unless NO_KEY */
    uint64_t mismatch;     /* lowered to offset << 8 | byte found, for each wrong byte */
    uint64_t visited;      /* set, so that a kernel that never ran cannot pass */
} job;

/* A number that depends on every bit of both. All that a seed decides is drawn with it. */
uint64_t seed_derive(uint64_t seed, uint64_t topic);

/* Names the content of one buffer, in one round, after it was written `generation` times. Never NO_KEY. */
uint64_t pattern_key(uint64_t seed, uint64_t round, uint32_t buffer, uint32_t generation);

uint8_t pattern_byte(uint64_t key, uint64_t offset);

/* Checks a copy of a buffer's bytes from `offset`, a multiple of 8. Returns the first mismatch, packed as in a job. */
uint64_t pattern_check(uint64_t key, uint64_t offset, const uint8_t *bytes, size_t size);

/* Does a job on memory that the CPU can reach. */
void job_run(job *work);

/* Addresses are integers, as in CUDA. This is for those that the CPU can reach. */
static inline void *address_to_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

#endif
