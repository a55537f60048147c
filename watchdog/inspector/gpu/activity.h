/* Whether the GPU does anything for a process, from NVML's samples and from completions.h. */
#ifndef HANGGUARD_INSPECTOR_GPU_ACTIVITY_H
#define HANGGUARD_INSPECTOR_GPU_ACTIVITY_H

#include "inspector/gpu/gpu_process.h"

typedef struct gpu_activity {
    int64_t bytes;
    int sm_percent, memory_percent; /* -1 unless NVML tells them for this process */
    bool has_company;               /* another process is busy on one of its GPUs */
    bool is_settled;                /* NVML has had time to see a kernel that ran at the first look */
    bool shows_completions;
    bool finishes_work;
    bool lacks_context; /* it has started the driver, and runs nothing on any GPU */
} gpu_activity;

/* One for each process, malloc'd; NULL without memory. It may never return, as NVML may not. */
gpu_activity *activities_measure(const gpu_process_list *all, nanos deadline);

/* {activity, sm_percent, memory_percent} */
json_t *activity_describe(const gpu_activity *measured);

#endif
