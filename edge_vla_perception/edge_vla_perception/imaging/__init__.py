"""Operations on image masks, colours and polygons that the whole package uses."""
