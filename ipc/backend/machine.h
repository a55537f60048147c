/* What Linux says about this machine, with no help from a GPU's driver. */
#ifndef STRESS_BACKEND_MACHINE_H
#define STRESS_BACKEND_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* Reads the number on the first line that starts with `label` and has one after it. */
bool labelled_number_read(FILE *stream, const char *label, uint64_t *ret_number);

/* Whether there is an NVIDIA GPU that CUDA should be able to use, and if so, what shows it. /dev and /sys are looked
 * for under `root`. */
bool machine_has_gpu(const char *root, char *ret_sign, size_t size);

/* Host memory that can be had without swapping, and within the container's limit. */
int machine_free_memory(uint64_t *ret_bytes);

int process_address_space(pid_t pid, uint64_t *ret_bytes);
int process_descriptors(pid_t pid, uint64_t *ret_count);

#endif
