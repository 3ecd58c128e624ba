add_library(samebits_fuzz STATIC breeder.cpp campaign.cpp charts.cpp corpus.cpp cover.cpp crew.cpp guide.cpp
  guide_process.cpp journal.cpp page.cpp record.cpp summary.cpp triage.cpp)
target_link_libraries(samebits_fuzz PUBLIC samebits_properties PRIVATE ${LIBFUZZER_LIBRARY} ${PUGIXML_LIBRARY})
