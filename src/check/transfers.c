#include "check/transfers.h"

#include "agent/tracks.h"
#include "check/layer.h"

static CUstream streams[CAPACITY_contexts];

CUstream transfers_stream(uint32_t context) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (context && !streams[context] && !ASK(cuStreamCreate, &streams[context], CU_STREAM_NON_BLOCKING))
        streams[context] = NULL;
    pthread_mutex_unlock(&lock);
    return streams[context];
}

bool transfer_to_device(uint32_t context, uint64_t to, const void *from, size_t size) {
    RELAXED;
    CUstream stream = transfers_stream(context);
    return stream && ASK(cuMemcpyHtoDAsync_v2, to, from, size, stream) && ASK(cuStreamSynchronize, stream);
}

bool transfer_to_host(uint32_t context, void *to, uint64_t from, size_t size) {
    RELAXED;
    CUstream stream = transfers_stream(context);
    return stream && ASK(cuMemcpyDtoHAsync_v2, to, from, size, stream) && ASK(cuStreamSynchronize, stream);
}

bool transfer_fill(uint32_t context, uint64_t to, uint32_t word, size_t size) {
    RELAXED;
    CUstream stream = transfers_stream(context);
    return stream && ASK(cuMemsetD32Async, to, word, size / 4, stream) && ASK(cuStreamSynchronize, stream);
}

void transfers_end_context(uint32_t context) {
    streams[context] = NULL;
}
