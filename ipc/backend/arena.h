/* Buffers in equal cells of one shared block, for the kinds of memory that have no allocator of their own. Each kind
 * makes or maps the block, and sets `arena.base`. */
#ifndef STRESS_BACKEND_ARENA_H
#define STRESS_BACKEND_ARENA_H

#include "backend/pool.h"

/* Lays out the cells, and sets the size of the block to a multiple of `granularity`. */
int arena_plan(pool *made, uint64_t buffer_size, size_t buffer_count, uint64_t granularity);
void arena_forget(pool *any);

int arena_allocate(pool *owned, uint64_t size, uint64_t *ret_address);
int arena_export(pool *owned, uint64_t address, uint64_t size, export_data *ret_data);
int arena_import(pool *imported, const export_data *data, uint64_t *ret_address);
int arena_extent(pool *imported, const export_data *data, uint64_t address, uint64_t *ret_size);
bool arena_is_mapped(uint64_t address);
int arena_release(pool *any, uint64_t address, uint64_t size);

#define ARENA_BUFFER_OPS                                                                                               \
    .allocate = arena_allocate, .export = arena_export, .import = arena_import, .extent = arena_extent,                \
    .is_mapped = arena_is_mapped, .release = arena_release

#endif
