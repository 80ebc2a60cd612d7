"""Walk-throughs: a sheet's steps one at a time, beside a picture."""
