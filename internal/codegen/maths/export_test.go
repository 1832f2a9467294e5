package maths

var RefineQuotient = refineQuotient
