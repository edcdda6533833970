/* Scaling rows in one pass. The formula, and the NumPy twin, are in numerics/scaling.py. */

#define FARTHEST 1e100

typedef struct {
    const double *centres, *spreads;
    const int64_t *ends; /* Where each column's knots end. A column without ranks has none. */
    const double *values, *ranks, *slopes;
    int64_t width;
} Scales;

/* The rank at x, between the knots from `first` up to `end`. Beyond them it is that of the nearest. */
static inline double rank_at(const Scales *job, int64_t first, int64_t end, double x) {
    const double *values = job->values;
    x = x < values[first] ? values[first] : x;
    x = x > values[end - 1] ? values[end - 1] : x;
    /* The number of steps does not depend on x, so the processor never has to guess. */
    int64_t knot = first;
    for (int64_t left = end - first; left > 1; left -= left / 2) knot = values[knot + left / 2] <= x ? knot + left / 2 : knot;
    return job->slopes[knot] * (x - values[knot]) + job->ranks[knot];
}

static void scale_rows(const Scales *job, const double *points, int64_t count, double *scaled) {
    for (int64_t row = 0; row < count; row++, points += job->width, scaled += job->width) {
        for (int64_t column = 0, first = 0; column < job->width; first = job->ends[column++]) {
            const double x = points[column];
            double linear = (x - job->centres[column]) / job->spreads[column];
            linear = linear < -FARTHEST ? -FARTHEST : linear > FARTHEST ? FARTHEST : linear;
            if (!isfinite(x)) scaled[column] = NAN;
            else if (job->ends[column] == first) scaled[column] = linear;
            else scaled[column] = linear + rank_at(job, first, job->ends[column], x);
        }
    }
}
