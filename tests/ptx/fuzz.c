// A libFuzzer target: `ninja -C build ptx-fuzz`, then `build/tests/ptx-fuzz FOLDER_OF_PTX`.
#include "ptx/rewrite.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct ptx_result result;
    if (!ptx_rewrite((const char *)data, size,
                     &(struct ptx_options){.wants_slices = size % 4 == 0,
                                           .wants_init = size % 4 == 1,
                                           .wants_races = size % 4 == 2 || size % 8 == 1},
                     &result))
        return 0;
    if (!ptx_description_valid(result.description, result.description->bytes))
        abort();
    ptx_result_free(&result);
    return 0;
}
