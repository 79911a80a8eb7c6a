"""Reading configuration: files, folders, parameters, plug-ins and site rules."""
