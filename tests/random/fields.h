// The words of CALLS that are plain fields of the statement `s`.
#ifndef RANDOM_FIELDS_H
#define RANDOM_FIELDS_H

#define TYPE s->type
#define SHAPE s->shape
#define AXES s->axes
#define AXIS s->axis
#define TEXT s->text
#define N0 s->n[0]
#define N1 s->n[1]
#define N2 s->n[2]

#endif
