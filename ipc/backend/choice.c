#include "backend/choice.h"

#include "backend/machine.h"

#include <stdio.h>
#include <stdlib.h>

const char *const backend_names[BACKEND_COUNT] = {
    [BACKEND_AUTO] = "auto",
    [BACKEND_CUDA] = "cuda",
    [BACKEND_HOST] = "host",
};

const backend *const backends[BACKEND_COUNT] = {
    [BACKEND_CUDA] = &cuda_backend,
    [BACKEND_HOST] = &host_backend,
};

static int backend_open(backend_id id, unsigned device, const char *why, char *ret_text, size_t size)
{
    if (backends[id]->open(device) < 0) {
        backends[id]->close();
        return -1;
    }
    snprintf(ret_text, size, "%s (%s)%s", backend_names[id], backends[id]->describe(), why);
    return 0;
}

/* These are the usual ways to ask for no GPU. Any other value that hides them all is more likely a mistake. */
static bool gpus_are_hidden(void)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible && (*visible == '\0' || *visible == '-');
}

int backend_choose(backend_id wanted, unsigned device, backend_id *ret_chosen, char *ret_text, size_t size)
{
    *ret_chosen = wanted == BACKEND_AUTO ? BACKEND_CUDA : wanted;
    const char *why = wanted == BACKEND_AUTO ? ", because a GPU is present" : "";
    if (backend_open(*ret_chosen, device, why, ret_text, size) == 0)
        return 0;

    failure cause = failure_take();
    if (cause.kind == FAILURE_USAGE)
        return FAIL(FAILURE_USAGE, "%s", cause.text);
    if (wanted != BACKEND_AUTO || cause.kind != FAILURE_NO_GPU)
        return FAIL(FAILURE_USAGE, "cannot use CUDA: %s; --backend host needs no GPU", cause.text);
    char sign[128];
    if (!gpus_are_hidden() && machine_has_gpu("", sign, sizeof sign))
        return FAIL(FAILURE_USAGE, "cannot use CUDA although a GPU is present (%s): %s; --backend host needs no GPU",
                    sign, cause.text);

    char no_gpu[sizeof cause.text + 64];
    snprintf(no_gpu, sizeof no_gpu, ", because %s: %s",
             gpus_are_hidden() ? "CUDA_VISIBLE_DEVICES hides all GPUs" : "no GPU is present", cause.text);
    *ret_chosen = BACKEND_HOST;
    return backend_open(BACKEND_HOST, device, no_gpu, ret_text, size);
}
