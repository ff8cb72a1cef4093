#include "findings/figures.h"

#include "findings/read.h"

void figure_set(json_t *finding, const char *name, json_t *figure) {
    if (figure)
        json_object_set_new(fact_object(finding, "figures"), name, figure);
}

const json_t *figure_get(const json_t *finding, const char *name) {
    return json_object_get(json_object_get(finding, "figures"), name);
}

json_t *finding_without_figures(json_t *finding) {
    json_t *copy = json_copy(finding);
    json_object_del(copy, "figures");
    return copy;
}

size_t finding_places(const json_t *finding, struct named_place places[MOST_NAMED_PLACES]) {
    const json_t *allocation = json_object_get(finding, "allocation");
    const struct named_place all[MOST_NAMED_PLACES] = {{"", finding},
                                                       {"other thread", json_object_get(finding, "other")},
                                                       {"used", json_object_get(finding, "used")},
                                                       {"launched", json_object_get(finding, "launch")},
                                                       {"allocated", allocation},
                                                       {"freed", json_object_get(allocation, "freed")},
                                                       {"noticed", json_object_get(finding, "noticed")}};
    size_t count = 0;
    for (size_t i = 0; i < MOST_NAMED_PLACES; i++)
        if (*text_of(all[i].facts, "file"))
            places[count++] = all[i];
    return count;
}
