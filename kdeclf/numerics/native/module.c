/* The compiled loops, as a module. Every array is checked here, and the loops then run without the GIL.
 * numerics/compiled.py loads it. Each loop has a NumPy twin, which runs where this could not be built. */

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define RUN 256 /* Points in a tile, which then fits the L1 cache. */
#define WIDEST_VECTOR 64
#define PULLS_PADDING 64 /* Points that a row of pulls may be read beyond its last. */

typedef struct {
    const void *queries, *points, *weights, *mixing, *query_pulls, *point_pulls;
    const int64_t *ends, *skip, *unknown;
    double *result;
    int64_t query_count, width, segment_count, unknown_count, mixing_width, pulls_stride;
    int freedom, lone; /* For a lone query that lacks nothing, point_pulls may hold the points by coordinate. */
} Sums;

typedef struct {
    const void *points, *plain, *weights, *groups;
    const int64_t *ends, *rows, *labels;
    const double *copies, *counts, *rescale;
    double *pulls, *outward, *inward, floor;
    int64_t query_count, point_count, width, segment_count;
    int freedom;
} Slopes;

#define TOGETHER 4 /* Tried columns that share one pass over the rows. */
typedef double Pair __attribute__((vector_size(16), aligned(8), may_alias));
typedef int64_t PairMask __attribute__((vector_size(16)));

#include "boxes.h"
#include "grids.h"
#include "scales.h"

/* -DBASELINE_BYTES=64 runs the widest layout on any processor, for testing it. */
#ifndef BASELINE_BYTES
#define BASELINE_BYTES 16
#endif
#define BYTES BASELINE_BYTES
#define TARGET
#define REAL float
#define DOUBLE 0
#define NAME(name) name##_baseline_float
#include "sums.h"
#define REAL double
#define DOUBLE 1
#define NAME(name) name##_baseline_double
#include "sums.h"

#ifdef __x86_64__
#include <immintrin.h>
#undef BYTES
#undef TARGET
#define BYTES 32
#define TARGET __attribute__((target("avx2,fma")))
#define REAL float
#define DOUBLE 0
#define NAME(name) name##_avx2_float
#define LEAST _mm256_min_ps
#define GREATEST _mm256_max_ps
#include "sums.h"
#define REAL double
#define DOUBLE 1
#define NAME(name) name##_avx2_double
#define LEAST _mm256_min_pd
#define GREATEST _mm256_max_pd
#include "sums.h"
#undef BYTES
#undef TARGET
#define BYTES 64
#define TARGET __attribute__((target("avx512f,avx2,fma")))
#define REAL float
#define DOUBLE 0
#define NAME(name) name##_avx512_float
#define LEAST _mm512_min_ps
#define GREATEST _mm512_max_ps
#include "sums.h"
#define REAL double
#define DOUBLE 1
#define NAME(name) name##_avx512_double
#define LEAST _mm512_min_pd
#define GREATEST _mm512_max_pd
#include "sums.h"
/* Denormal terms are slow on x86, and too small to count. */
#define WITHOUT_DENORMALS(statement) do { unsigned mode = _mm_getcsr(); _mm_setcsr(mode | 0x8040); statement; _mm_setcsr(mode); } while (0)
#define BY_WIDTH(name) {{name##_baseline_float, name##_baseline_double}, {name##_avx2_float, name##_avx2_double}, {name##_avx512_float, name##_avx512_double}}
static int widest(void) {
    int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    return avx2 + (avx2 && __builtin_cpu_supports("avx512f"));
}
#else
#define WITHOUT_DENORMALS(statement) statement
#define BY_WIDTH(name) {{name##_baseline_float, name##_baseline_double}}
static int widest(void) { return 0; }
#endif

static void (*const LOG_SUMS[][2])(const Sums *, void *) = BY_WIDTH(log_sums);
static double (*const SLOPES[][2])(const Slopes *, void *) = BY_WIDTH(slopes);

/* A call's arrays. Each is described by its type and a letter for each axis; equal letters must be equally long. */
#define MOST_ARRAYS 16
typedef struct {
    Py_buffer views[MOST_ARRAYS];
    int count, doubles;
    int64_t sizes[26];
} Arrays;
#define DATA(position) (arrays.views[position].buf)
#define SIZE(letter) (arrays.sizes[(letter) - 'a'])

static PyObject *finish(Arrays *arrays, const char *fault, PyObject *result) {
    while (arrays->count) PyBuffer_Release(&arrays->views[--arrays->count]);
    if (fault && !PyErr_Occurred()) PyErr_SetString(PyExc_ValueError, fault);
    return result;
}

/* The types are struct's, with r for the call's precision and u for a byte. A capital is written to. */
static int take(Arrays *arrays, PyObject *given, const char *const *kinds) {
    arrays->count = 0, arrays->doubles = -1;
    memset(arrays->sizes, -1, sizeof arrays->sizes);
    for (; *kinds; kinds++) {
        Py_buffer *view = &arrays->views[arrays->count];
        PyObject *array = PyTuple_GetItem(given, arrays->count);
        int written = **kinds >= 'A' && **kinds <= 'Z', type = written ? **kinds + 32 : **kinds;
        if (!array || PyObject_GetBuffer(array, view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | (written ? PyBUF_WRITABLE : 0))) return 0;
        arrays->count++;
        char found = view->format[0] == 'l' ? (view->itemsize == 8 ? 'q' : 'i') : view->format[0] == 'B' ? 'u' : view->format[0];
        if (type == 'r' && arrays->doubles < 0) arrays->doubles = found == 'd';
        if (found != (type == 'r' ? "fd"[arrays->doubles] : type) || view->format[1]) return 0;
        if ((size_t)view->ndim != strlen(*kinds + 1) || (view->len && (uintptr_t)view->buf % view->itemsize)) return 0;
        for (int axis = 0; axis < view->ndim; axis++) {
            int64_t *size = &arrays->sizes[(*kinds)[1 + axis] - 'a'];
            if (*size >= 0 && *size != view->shape[axis]) return 0;
            *size = view->shape[axis];
        }
    }
    return 1;
}

static int within(const int64_t *values, int64_t count, int64_t low, int64_t high) {
    for (int64_t i = 0; i < count; i++)
        if (values[i] < low || values[i] >= high) return 0;
    return 1;
}

static int are_ends(const int64_t *ends, int64_t count, int64_t points) {
    for (int64_t i = 0; i < count; i++)
        if (ends[i] < (i ? ends[i - 1] : 0)) return 0;
    return count && ends[count - 1] == points;
}

static int is_kernel(int level, int freedom) {
    return level >= 0 && level <= widest() && (freedom == 0 || freedom == 8 || freedom == 16);
}

static void *vectors(int64_t count) { return aligned_alloc(WIDEST_VECTOR, count * WIDEST_VECTOR); }

static PyObject *py_log_sums(PyObject *self, PyObject *arguments) {
    static const char *const kinds[] = {"rqd", "rnd", "rn", "qs", "qq", "Dqs", "qqu", "rqum", "rqu", "rkp", NULL};
    Arrays arrays;
    PyObject *given;
    int level, freedom;
    if (!PyArg_ParseTuple(arguments, "iiO!", &level, &freedom, &PyTuple_Type, &given)) return NULL;
    if (!take(&arrays, given, kinds) || !is_kernel(level, freedom) || !are_ends(DATA(3), SIZE('s'), SIZE('n')) ||
        !within(DATA(4), SIZE('q'), -1, SIZE('n')) || !within(DATA(6), SIZE('q') * SIZE('u'), 0, SIZE('k')) ||
        (SIZE('u') && (SIZE('p') < SIZE('n') + PULLS_PADDING || (SIZE('m') != 1 && SIZE('m') != SIZE('u')))))
        return finish(&arrays, "log_sums: the arguments do not fit together", NULL);
    Sums job = {DATA(0), DATA(1), DATA(2), DATA(7), DATA(8), DATA(9), DATA(3), DATA(4), DATA(6), DATA(5),
                SIZE('q'), SIZE('d'), SIZE('s'), SIZE('u'), SIZE('m'), SIZE('p'), freedom,
                SIZE('q') == 1 && !SIZE('u') && SIZE('k') == SIZE('d') && SIZE('p') >= SIZE('n') + PULLS_PADDING};
    void *scratch = vectors(2 * (job.width + RUN + 3) + 4 * job.unknown_count);
    if (!scratch) return finish(&arrays, NULL, PyErr_NoMemory());
    Py_BEGIN_ALLOW_THREADS
    WITHOUT_DENORMALS(LOG_SUMS[level][arrays.doubles](&job, scratch));
    Py_END_ALLOW_THREADS
    free(scratch);
    return finish(&arrays, NULL, Py_NewRef(Py_None));
}

static PyObject *py_slopes(PyObject *self, PyObject *arguments) {
    static const char *const kinds[] = {"rnd", "rnd", "rn", "rg", "qs", "qq", "qq", "dq", "dq", "dqs", "Dqd", "Dq", "Dn", NULL};
    Arrays arrays;
    PyObject *given;
    int level, freedom;
    double floor, loss;
    if (!PyArg_ParseTuple(arguments, "iidO!", &level, &freedom, &floor, &PyTuple_Type, &given)) return NULL;
    if (!take(&arrays, given, kinds) || !is_kernel(level, freedom) || !are_ends(DATA(4), SIZE('s'), SIZE('n')) ||
        !within(DATA(5), SIZE('q'), 0, SIZE('n')) || !within(DATA(6), SIZE('q'), 0, SIZE('s')) || (SIZE('g') && SIZE('g') != SIZE('n')))
        return finish(&arrays, "slopes: the arguments do not fit together", NULL);
    Slopes job = {DATA(0), DATA(1), DATA(2), SIZE('g') ? DATA(3) : NULL, DATA(4), DATA(5), DATA(6), DATA(7), DATA(8), DATA(9),
                  DATA(10), DATA(11), DATA(12), floor, SIZE('q'), SIZE('n'), SIZE('d'), SIZE('s'), freedom};
    void *scratch = vectors(2 * (job.width + job.segment_count + 3) + 3 * job.point_count);
    if (!scratch) return finish(&arrays, NULL, PyErr_NoMemory());
    Py_BEGIN_ALLOW_THREADS
    WITHOUT_DENORMALS(loss = SLOPES[level][arrays.doubles](&job, scratch));
    Py_END_ALLOW_THREADS
    free(scratch);
    return finish(&arrays, NULL, PyFloat_FromDouble(loss));
}

static PyObject *py_grow(PyObject *self, PyObject *arguments) {
    static const char *const kinds[] = {"ddn", "?d", "qb", "qb", "db", "It", "Dt", "Ht", "Hb", "Db", NULL};
    Arrays arrays;
    PyObject *given;
    unsigned long long key;
    int tries, attempts, deepest;
    if (!PyArg_ParseTuple(arguments, "KiiiO!", &key, &tries, &attempts, &deepest, &PyTuple_Type, &given)) return NULL;
    if (!take(&arrays, given, kinds) || !SIZE('b') || !SIZE('d') || SIZE('t') < 2 * SIZE('b') || SIZE('n') > INT32_MAX || tries < 1 ||
        !within(DATA(2), SIZE('b'), 0, SIZE('n')) || !within(DATA(3), SIZE('b'), 0, INT16_MAX))
        return finish(&arrays, "grow: the arguments do not fit together", NULL);
    const int64_t count = SIZE('b'), *rows = DATA(2), *labels = DATA(3);
    Growth job = {DATA(0), DATA(1), SIZE('d'), SIZE('n'), tries, attempts, deepest, DATA(5), DATA(7), DATA(8), DATA(6), DATA(9), 0, 0};
    Member *members = malloc(count * (2 * sizeof(Member) + 2 * sizeof(Node) + sizeof(int64_t) + sizeof(double)));
    if (!members) return finish(&arrays, NULL, PyErr_NoMemory());
    Node *nodes = (Node *)(members + 2 * count);
    int64_t *ends = (int64_t *)(nodes + 2 * count);
    Py_BEGIN_ALLOW_THREADS
    for (int64_t i = 0; i < count; i++) members[i] = (Member){(int32_t)rows[i], (int32_t)labels[i], ((double *)DATA(4))[i]};
    nodes[0] = (Node){0, count, 0, key};
    grow(&job, members, members + count, nodes, ends, (double *)(ends + count));
    Py_END_ALLOW_THREADS
    free(members);
    return finish(&arrays, NULL, Py_BuildValue("LL", (long long)job.node_count, (long long)job.entry_count));
}

static PyObject *py_walk(PyObject *self, PyObject *given) {
    static const char *const kinds[] = {"dqd", "?d", "qt", "?qt", "in", "qn", "dn", "dn", "qm", "he", "fe", "Dqc", NULL};
    Arrays arrays;
    if (!take(&arrays, given, kinds) || SIZE('m') != SIZE('n') + 1) return finish(&arrays, "walk: the arguments do not fit together", NULL);
    const Walk job = {DATA(4), DATA(5), DATA(8), DATA(6), DATA(7), DATA(9), DATA(10), DATA(1), SIZE('n'), SIZE('e'), SIZE('d'), SIZE('c')};
    int sound = 1;
    Py_BEGIN_ALLOW_THREADS
    /* One partition at a time, so that its nodes stay in the cache. */
    for (int64_t t = 0; t < SIZE('t') && sound; t++)
        for (int64_t q = 0; q < SIZE('q') && sound; q += WALKERS) {
            const int64_t count = SIZE('q') - q < WALKERS ? SIZE('q') - q : WALKERS, root = ((int64_t *)DATA(2))[t];
            const double *points = (double *)DATA(0) + q * job.width;
            const uint8_t *used = (uint8_t *)DATA(3) + q * SIZE('t') + t;
            double *result = (double *)DATA(11) + q * job.classes;
            if (count > 1) sound = walk_together(&job, points, count, root, used, SIZE('t'), result);
            else if (*used) sound = walk(&job, points, root, 1, 0, result);
        }
    Py_END_ALLOW_THREADS
    return finish(&arrays, sound ? NULL : "walk: the partitions are malformed", sound ? Py_NewRef(Py_None) : NULL);
}

static PyObject *py_cut(PyObject *self, PyObject *arguments) {
    static const char *const kinds[] = {"udn", "udb", "?d", "qd", "qt", "qm", "dms", "dct", "Qc", "Qc", "Un", NULL};
    Arrays arrays;
    PyObject *given;
    double ridge;
    if (!PyArg_ParseTuple(arguments, "dO!", &ridge, &PyTuple_Type, &given)) return NULL;
    if (!take(&arrays, given, kinds) || !SIZE('d') || SIZE('b') != BINS || SIZE('s') < 2 || SIZE('s') > 256 || !SIZE('c') || SIZE('c') > MOST_CUTS ||
        SIZE('n') > INT32_MAX || SIZE('m') > INT32_MAX || !within(DATA(3), SIZE('d'), 1, BINS) || !within(DATA(4), SIZE('t'), 0, SIZE('d')) ||
        !within(DATA(5), SIZE('m'), 0, SIZE('n')))
        return finish(&arrays, "cut: the arguments do not fit together", NULL);
    const Cutting job = {DATA(0), DATA(1), DATA(2), DATA(3), DATA(4), DATA(5), DATA(6), DATA(7), SIZE('n'), SIZE('t'), SIZE('m'),
                         SIZE('s'), SIZE('c'), DATA(8), DATA(9), DATA(10), ridge};
    const int64_t room = job.tried_count * ((BINS * job.depth << (job.cut_count - 1)) + STAGGER);
    double *sums = malloc(room * sizeof(double) + (job.drawn + 1) * sizeof(Counted));
    if (!sums) return finish(&arrays, NULL, PyErr_NoMemory());
    Counted *counted = (Counted *)(sums + room);
    Py_BEGIN_ALLOW_THREADS
    switch (job.depth) {
        case 2: cut_grid(&job, sums, counted, 2); break;
        case 4: cut_grid(&job, sums, counted, 4); break;
        case 5: cut_grid(&job, sums, counted, 5); break;
        case 6: cut_grid(&job, sums, counted, 6); break;
        case 7: cut_grid(&job, sums, counted, 7); break;
        case 8: cut_grid(&job, sums, counted, 8); break;
        case 9: cut_grid(&job, sums, counted, 9); break;
        default: cut_grid(&job, sums, counted, job.depth);
    }
    Py_END_ALLOW_THREADS
    free(sums);
    return finish(&arrays, NULL, Py_NewRef(Py_None));
}

/* The three calls on a product's chances all begin with these arrays. */
#define CHANCES_KINDS "Dcn", "dsn", "dn"
#define CHANCES {DATA(0), DATA(1), DATA(2), SIZE('n'), SIZE('c'), SIZE('c') - SIZE('s')}
#define HAS_SLOPES (SIZE('s') > 0 && SIZE('s') <= SIZE('c'))

static int are_cells(const uint8_t *cells, int64_t count, int64_t cell_count) {
    uint8_t highest = 0;
    for (int64_t i = 0; i < count; i++) highest = cells[i] > highest ? cells[i] : highest;
    return highest < cell_count;
}

static PyObject *py_drawn_slopes(PyObject *self, PyObject *given) {
    static const char *const kinds[] = {CHANCES_KINDS, "qm", "Dmd", NULL};
    Arrays arrays;
    if (!take(&arrays, given, kinds) || !HAS_SLOPES || SIZE('d') != SIZE('s') + 1 || !within(DATA(3), SIZE('m'), 0, SIZE('n')))
        return finish(&arrays, "drawn_slopes: the arguments do not fit together", NULL);
    const Chances job = CHANCES;
    Py_BEGIN_ALLOW_THREADS
    drawn_slopes(&job, DATA(3), SIZE('m'), DATA(4));
    Py_END_ALLOW_THREADS
    return finish(&arrays, NULL, Py_NewRef(Py_None));
}

static PyObject *py_cell_sums(PyObject *self, PyObject *given) {
    static const char *const kinds[] = {CHANCES_KINDS, "un", "Dld", NULL};
    Arrays arrays;
    if (!take(&arrays, given, kinds) || !HAS_SLOPES || SIZE('d') != 2 * SIZE('s') + 1 || !are_cells(DATA(3), SIZE('n'), SIZE('l')))
        return finish(&arrays, "cell_sums: the arguments do not fit together", NULL);
    const Chances job = CHANCES;
    Py_BEGIN_ALLOW_THREADS
    cell_sums(&job, DATA(3), DATA(4));
    Py_END_ALLOW_THREADS
    return finish(&arrays, NULL, Py_NewRef(Py_None));
}

static PyObject *py_multiply_chances(PyObject *self, PyObject *given) {
    static const char *const kinds[] = {CHANCES_KINDS, "un", "dsl", NULL};
    Arrays arrays;
    if (!take(&arrays, given, kinds) || !HAS_SLOPES || !are_cells(DATA(3), SIZE('n'), SIZE('l')))
        return finish(&arrays, "multiply_chances: the arguments do not fit together", NULL);
    const Chances job = CHANCES;
    Py_BEGIN_ALLOW_THREADS
    multiply_chances(&job, DATA(3), DATA(4), SIZE('l'));
    Py_END_ALLOW_THREADS
    return finish(&arrays, NULL, Py_NewRef(Py_None));
}

static PyObject *py_product(PyObject *self, PyObject *arguments) {
    static const char *const kinds[] = {"dqd", "dde", "qgc", "qgc", "fgl", "fglk", "Dqk", NULL};
    Arrays arrays;
    if (!take(&arrays, arguments, kinds) || SIZE('e') != UNKNOWN - 1 || SIZE('c') > MOST_CUTS || SIZE('l') != 1 << SIZE('c') ||
        !within(DATA(2), SIZE('g') * SIZE('c'), 0, SIZE('d')))
        return finish(&arrays, "product: the arguments do not fit together", NULL);
    const Product job = {DATA(0), DATA(1), DATA(2), DATA(3), DATA(4), DATA(5), DATA(6), SIZE('q'), SIZE('d'), SIZE('g'), SIZE('c'), SIZE('k')};
    Binned *bins = malloc(job.width * sizeof(Binned) + 1);
    if (!bins) return finish(&arrays, NULL, PyErr_NoMemory());
    Py_BEGIN_ALLOW_THREADS
    sum_grids(&job, bins);
    Py_END_ALLOW_THREADS
    free(bins);
    return finish(&arrays, NULL, Py_NewRef(Py_None));
}

static PyObject *py_scale(PyObject *self, PyObject *given) {
    static const char *const kinds[] = {"dqd", "dd", "dd", "qd", "dk", "dk", "dk", "Dqd", NULL};
    Arrays arrays;
    if (!take(&arrays, given, kinds) || !are_ends(DATA(3), SIZE('d'), SIZE('k')))
        return finish(&arrays, "scale: the arguments do not fit together", NULL);
    const Scales job = {DATA(1), DATA(2), DATA(3), DATA(4), DATA(5), DATA(6), SIZE('d')};
    Py_BEGIN_ALLOW_THREADS
    scale_rows(&job, DATA(0), SIZE('q'), DATA(7));
    Py_END_ALLOW_THREADS
    return finish(&arrays, NULL, Py_NewRef(Py_None));
}

static PyObject *py_widest(PyObject *self, PyObject *unused) { return PyLong_FromLong(widest()); }

static PyMethodDef methods[] = {
    {"log_sums", py_log_sums, METH_VARARGS, "Kernel sums of queries over each segment of the points."},
    {"slopes", py_slopes, METH_VARARGS, "The leave-one-out loss of a Parzen classifier, and the sums for its gradient."},
    {"grow", py_grow, METH_VARARGS, "One randomised partition. Gives its numbers of nodes and of entries."},
    {"walk", py_walk, METH_VARARGS, "Each row's weighted counts over some partitions."},
    {"cut", py_cut, METH_VARARGS, "The cuts of one grid, and each row's cell."},
    {"drawn_slopes", py_drawn_slopes, METH_VARARGS, "The slopes and the mean curvature of some rows."},
    {"cell_sums", py_cell_sums, METH_VARARGS, "The slopes, curvatures and weights in each cell of a grid."},
    {"multiply_chances", py_multiply_chances, METH_VARARGS, "Multiplies each row's chances by its cell's factors."},
    {"product", py_product, METH_VARARGS, "Each row's sum over some grids."},
    {"scale", py_scale, METH_VARARGS, "Rows in a scaler's units."},
    {"widest", py_widest, METH_NOARGS, "0 for the baseline, 1 for AVX2 or 2 for AVX-512."},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED}, /* The module keeps no state. */
#endif
    {0, NULL},
};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_fused", .m_methods = methods, .m_slots = slots};

PyMODINIT_FUNC PyInit__fused(void) { return PyModuleDef_Init(&module); }
